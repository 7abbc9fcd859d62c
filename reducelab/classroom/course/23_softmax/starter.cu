__global__ void softmax(const float* x, float* y, int rows, int cols) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;

    __shared__ float total;
    if (threadIdx.x == 0) {
        float sum = 0.0f;
        for (int c = 0; c < cols; ++c) sum += expf(x[c]);
        total = sum;
    }
    __syncthreads();  // the total is stored before anyone divides by it

    for (int c = threadIdx.x; c < cols; c += blockDim.x) y[c] = expf(x[c]) / total;
}
