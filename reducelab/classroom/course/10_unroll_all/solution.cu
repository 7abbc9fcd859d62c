constexpr int BLOCK = 256;

__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[2 * BLOCK];
    int t = threadIdx.x;

    int i = blockIdx.x * (2 * BLOCK) + t;
    tile[t] = i < n ? in[i] : 0.0f;
    tile[t + BLOCK] = i + BLOCK < n ? in[i + BLOCK] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    #pragma unroll
    for (int s = BLOCK; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
