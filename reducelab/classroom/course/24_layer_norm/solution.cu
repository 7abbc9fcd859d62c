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

__global__ void layer_norm(const float* x, const float* gain, const float* bias, float* y,
                           int rows, int cols, float eps) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;

    float total = 0.0f;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) total += x[c];
    float mean = block_sum(total) / cols;

    float squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) squares += (x[c] - mean) * (x[c] - mean);
    float scale = rsqrtf(block_sum(squares) / cols + eps);

    for (int c = threadIdx.x; c < cols; c += blockDim.x) {
        y[c] = (x[c] - mean) * scale * gain[c] + bias[c];
    }
}
