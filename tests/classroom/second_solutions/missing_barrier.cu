__global__ void block_sum(const float* __restrict__ x, float* y, unsigned count) {
    extern __shared__ float s[];
    const unsigned id = threadIdx.x, g = blockIdx.x * blockDim.x + id;
    s[id] = g < count ? x[g] : 0;
    for (unsigned d = 1; d < blockDim.x; d <<= 1) {
        if (d < 32) __syncwarp(); else __syncthreads();
        if (!(id & (2 * d - 1))) s[id] += s[id + d];
    }
    if (!id) y[blockIdx.x] = s[0];
}
