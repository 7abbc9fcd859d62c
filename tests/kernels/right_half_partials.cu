// It adds in floats, and rounds each block's total to a half.
// reducelab: block=32 grid=4
#include <cuda_fp16.h>
__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
__global__ void reduce(const __half* in, __half* out, int n) {
    float mine = 0;
    for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += 128) mine += __half2float(in[i]);
    mine = warp_sum(mine);
    if (threadIdx.x == 0) out[blockIdx.x] = __float2half(mine);
}
