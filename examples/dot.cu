// A whole CUDA program: the dot product of two vectors. It is right, and slow.
// Try: reducelab exec examples/dot.cu
//      reducelab optimize examples/dot.cu

#include <cstdio>
#include <vector>

constexpr int BLOCK = 256;

__global__ void dot(const float* x, const float* y, float* total, int n) {
    __shared__ float tile[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    tile[t] = i < n ? x[i] * y[i] : 0;
    __syncthreads();
    for (int s = BLOCK / 2; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();
    }
    if (t == 0) atomicAdd(total, tile[0]);
}

int main() {
    int n = 1000000;
    std::vector<float> x(n, 2), y(n, 3);
    float *x_gpu, *y_gpu, *total_gpu, total;

    cudaMalloc(&x_gpu, n * sizeof(float));
    cudaMalloc(&y_gpu, n * sizeof(float));
    cudaMalloc(&total_gpu, sizeof(float));
    cudaMemcpy(x_gpu, x.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemcpy(y_gpu, y.data(), n * sizeof(float), cudaMemcpyHostToDevice);
    cudaMemset(total_gpu, 0, sizeof(float));

    dot<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(x_gpu, y_gpu, total_gpu, n);

    cudaError_t error = cudaMemcpy(&total, total_gpu, sizeof(float), cudaMemcpyDeviceToHost);
    if (error != cudaSuccess) return fprintf(stderr, "%s\n", cudaGetErrorString(error)), 1;
    printf("x . y = %.0f\n", total);
}
