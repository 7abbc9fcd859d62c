__global__ void block_sum(const float* a, float* sums, int rows, int cols) {
    __shared__ float s[32];
    const int c = 32 * blockIdx.x + threadIdx.x, share = (rows + 7) / 8;
    if (!threadIdx.y) s[threadIdx.x] = 0;
    __syncthreads();
    float v = 0;
    for (int r = threadIdx.y * share; c < cols && r < min(rows, (threadIdx.y + 1) * share); ++r)
        v += a[r * cols + c];
    atomicAdd(&s[threadIdx.x], v);
    __syncthreads();
    if (!threadIdx.y && c < cols) sums[c] = s[threadIdx.x];
}
