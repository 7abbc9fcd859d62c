// prediction: block_barriers = log2(256)
// prediction: shared_stores = 6 * 256 / 32 + (256 / 32 - 1)

__global__ void reduce(const int* in, int* out, int n) {
    __shared__ int tile[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;

    tile[t] = i < n ? in[i] : INT_MIN;
    for (int s = 1; s < blockDim.x; s *= 2) {
        __syncthreads();  // the level before is written
        if (t % (2 * s) == 0) tile[t] = max(tile[t], tile[t + s]);
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
