__global__ void block_sum(const float* x, float* y, int rows, int cols) {
    __shared__ float peaks[256], totals[256];
    const int id = threadIdx.x, start = blockIdx.x * cols;
    peaks[id] = -INFINITY, totals[id] = 0;
    for (int c = id; c < cols; c += 256) peaks[id] = max(peaks[id], x[start + c]);
    for (int d = blockDim.x / 2; d; d /= 2) {
        __syncthreads();
        if (id < d) peaks[id] = max(peaks[id], peaks[id + d]);
    }
    __syncthreads();
    for (int c = id; c < cols; c += 256) totals[id] += y[start + c] = expf(x[start + c] - peaks[0]);
    for (int d = blockDim.x / 2; d; d /= 2) {
        __syncthreads();
        if (id < d) totals[id] += totals[id + d];
    }
    __syncthreads();
    for (int c = id; c < cols; c += 256) y[start + c] /= totals[0];
}
