// Each block adds up 256 floats. It can give the right answer, and is still wrong.
// Try: reducelab check examples/racy.cu

__global__ void blockSum(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    tile[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int s = 128; s > 0; s /= 2)
        if (t < s) tile[t] += tile[t + s];
    if (t == 0) out[blockIdx.x] = tile[0];
}
