// No main: `solve` is the one to call. Its second launch assumes one block of partial sums.
__global__ void pass(const float *in, float *out, int n) {
    __shared__ float tile[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    tile[t] = i < n ? in[i] : 0;
    for (int s = 32; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}

extern "C" void solve(const float *input, float *output, int N) {
    float *partials;
    int blocks = (N + 63) / 64;
    cudaMalloc(&partials, blocks * sizeof(float));
    pass<<<blocks, 64>>>(input, partials, N);
    pass<<<1, 64>>>(partials, output, blocks);
    cudaFree(partials);
}

__global__ void largest(const int *in, int *out, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) atomicMax(out, in[i]);
}

namespace lab {
// Right, on the host's array, and with the answer as its result.
int find_largest(const size_t &n, const int *values, int block_size) {
    int *in, *out, answer;
    cudaMalloc(&in, n * sizeof(int)), cudaMalloc(&out, sizeof(int));
    cudaMemcpy(in, values, n * sizeof(int), cudaMemcpyHostToDevice);
    cudaMemcpy(out, values, sizeof(int), cudaMemcpyHostToDevice);
    largest<<<(n + block_size - 1) / block_size, block_size>>>(in, out, n);
    cudaMemcpy(&answer, out, sizeof(int), cudaMemcpyDeviceToHost);
    cudaFree(in), cudaFree(out);
    return answer;
}
}  // namespace lab
