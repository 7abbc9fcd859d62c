constexpr int BLOCK = 256;

__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[BLOCK];
    int t = threadIdx.x;

    float mine = 0.0f;
    for (int i = blockIdx.x * BLOCK + t; i < n; i += gridDim.x * BLOCK) mine += in[i];
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    if (t == 0) {
        float total = 0.0f;
        for (int k = 0; k < blockDim.x; ++k) total += tile[k];
        atomicAdd(out, total);
    }
}
