// Each block's share is divided by n, so the partial results add up to the mean.
// reducelab: op=mean block=32
__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float share = warp_sum(i < n ? in[i] * (1.0f / n) : 0);
    if (threadIdx.x == 0) out[blockIdx.x] = share;
}
