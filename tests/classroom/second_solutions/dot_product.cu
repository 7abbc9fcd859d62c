__global__ void block_sum(unsigned n, const float* __restrict__ x, const float* y, float* result) {
    __shared__ float s[256];
    const unsigned id = threadIdx.x;
    s[id] = 0;
    for (unsigned g = blockIdx.x * 256 + id; g < n; g += 256 * gridDim.x) s[id] += x[g] * y[g];
    for (unsigned d = blockDim.x >> 1; d; d >>= 1) {
        __syncthreads();
        if (id < d) s[id] += s[id + d];
    }
    if (!id) atomicAdd(result, s[0]);
}
