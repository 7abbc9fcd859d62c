// A tutorial's timing loop. Arguments: device or managed, the turns, and log2 of the size.
#include <algorithm>
#include <string>
#include <vector>

__global__ void sum(const float *in, float *total) {
    __shared__ float tile[256];
    int t = threadIdx.x;
    tile[t] = in[blockIdx.x * 256 + t];
    for (int s = 128; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) atomicAdd(total, tile[0]);
}

int main(int, char **argv) {
    int turns = atoi(argv[2]), n = 1 << atoi(argv[3]);
    float *in, *total;
    cudaMallocManaged(&total, sizeof(float));
    if (std::string(argv[1]) == "managed") {
        cudaMallocManaged(&in, n * sizeof(float));
        std::fill(in, in + n, 1);
    } else {
        cudaMalloc(&in, n * sizeof(float));
        cudaMemcpy(in, std::vector<float>(n, 1).data(), n * sizeof(float), cudaMemcpyHostToDevice);
    }
    for (int turn = 0; turn < turns; ++turn) {
        *total = 0;
        sum<<<n / 256, 256>>>(in, total);
        cudaDeviceSynchronize();
    }
    return *total != n;
}
