// Every thread of the block calls it, and each gets the maximum of their values.
__device__ float block_max(float mine) {
    __shared__ float warps[256 / 32];
    for (int gap = 16; gap > 0; gap /= 2) mine = fmaxf(mine, __shfl_xor_sync(~0u, mine, gap));
    __syncthreads();  // an earlier call has finished reading
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = mine;
    __syncthreads();  // every warp's value is stored before any is read
    mine = warps[0];
    for (int k = 1; k < 256 / 32; ++k) mine = fmaxf(mine, warps[k]);
    return mine;
}

// Every thread of the block calls it, and each gets the sum of their values.
__device__ float block_sum(float mine) {
    __shared__ float warps[256 / 32];
    for (int gap = 16; gap > 0; gap /= 2) mine += __shfl_xor_sync(~0u, mine, gap);
    __syncthreads();  // an earlier call has finished reading
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = mine;
    __syncthreads();  // every warp's value is stored before any is read
    mine = warps[0];
    for (int k = 1; k < 256 / 32; ++k) mine += warps[k];
    return mine;
}

__global__ void softmax(const float* x, float* y, int rows, int cols) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;

    float most = -INFINITY;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) most = fmaxf(most, x[c]);
    most = block_max(most);

    float total = 0.0f;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) total += expf(x[c] - most);
    total = block_sum(total);

    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[c] = expf(x[c] - most) / total;
}
