__global__ void dot(int n, const float* x, const float* y, float* result) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        atomicAdd(result, x[i] * y[i]);
    }
}
