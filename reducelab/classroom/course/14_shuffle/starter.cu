constexpr int BLOCK = 256;
constexpr int GRID = 8;

__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[BLOCK];
    int t = threadIdx.x;

    float mine = 0.0f;
    for (int i = blockIdx.x * BLOCK + t; i < n; i += GRID * BLOCK) mine += in[i];
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = BLOCK / 2; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
