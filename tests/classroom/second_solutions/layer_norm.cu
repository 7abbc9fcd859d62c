__device__ float mean_of(float v, int count) {
    __shared__ float s[256];
    __syncthreads();
    s[threadIdx.x] = v;
    for (int d = blockDim.x / 2; __syncthreads(), d; d /= 2)
        if (threadIdx.x < d) s[threadIdx.x] += s[threadIdx.x + d];
    return s[0] / count;
}

__global__ void block_sum(const float* x, const float* gain, const float* bias, float* y, int rows,
                          int cols, float eps) {
    const float* row = x + blockIdx.x * cols;
    float v = 0, w = 0;
    for (int c = threadIdx.x; c < cols; c += 256) v += row[c];
    const float centre = mean_of(v, cols);
    for (int c = threadIdx.x; c < cols; c += 256) w += (row[c] - centre) * (row[c] - centre);
    const float spread = sqrtf(mean_of(w, cols) + eps);
    for (int c = threadIdx.x; c < cols; c += 256)
        y[blockIdx.x * cols + c] = gain[c] * (row[c] - centre) / spread + bias[c];
}
