// `running` is never cleared, so a second launch starts from the first one's total.
// reducelab: block=32 grid=1 output=total
__device__ float running;
__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
__global__ void reduce(const float* in, float* out, int n) {
    float mine = 0;
    for (int i = threadIdx.x; i < n; i += 32) mine += in[i];
    mine = warp_sum(mine);
    if (threadIdx.x != 0) return;
    running += mine;  // expect: wrong-result
    *out = running;
}
