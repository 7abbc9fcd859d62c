// The magnitude goes through an integer.
// reducelab: op=l1 output=total
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int size = fabsf(in[i]);  // expect: wrong-result
    atomicAdd(out, size);
}
