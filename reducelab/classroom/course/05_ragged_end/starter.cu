// It passed its author's tests.
__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * blockDim.x + t;
    tile[t] = in[i];
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
