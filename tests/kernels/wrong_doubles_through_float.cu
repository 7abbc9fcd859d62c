// fmaxf rounds its operands to floats.
// reducelab: op=max block=32
__global__ void reduce(const double* in, double* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    double best = i < n ? in[i] : -INFINITY;
    for (int d = 16; d; d /= 2)
        best = fmaxf(best, __shfl_xor_sync(~0u, best, d));  // expect: wrong-result
    if (threadIdx.x == 0) out[blockIdx.x] = best;
}
