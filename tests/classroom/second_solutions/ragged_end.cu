__global__ void block_sum(const float* __restrict__ x, float* y, unsigned count) {
    extern __shared__ float s[];
    const unsigned id = threadIdx.x, g = blockIdx.x * blockDim.x + id;
    if (g < count) s[id] = x[g];
    for (unsigned d = blockDim.x >> 1; d; d >>= 1) {
        __syncthreads();
        if (id < d && g + d < count) s[id] += s[id + d];
    }
    if (!id) y[blockIdx.x] = s[0];
}
