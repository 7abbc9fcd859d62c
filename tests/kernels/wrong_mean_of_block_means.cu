// Each block divides by its own size, and not by n.
// reducelab: op=mean block=32 output=total
__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float total = warp_sum(i < n ? in[i] : 0);
    if (threadIdx.x == 0) atomicAdd(out, total / 32 / gridDim.x);  // expect: wrong-result
}
