// `out` is a float, but the tile keeps only eight bits.
// reducelab: block=64
#include <cuda_bf16.h>

__global__ void sumBf16(const __nv_bfloat16* in, float* out, unsigned n) {
    __shared__ __nv_bfloat16 s[64];  // expect: wrong-result
    unsigned t = threadIdx.x, i = blockIdx.x * 64 + t;
    s[t] = i < n ? in[i] : __float2bfloat16(0.0f);
    for (unsigned k = 32; k; k /= 2) {
        __syncthreads();
        if (t < k) s[t] = __float2bfloat16(__bfloat162float(s[t]) + __bfloat162float(s[t + k]));  // expect: wrong-result
    }
    if (t == 0) out[blockIdx.x] = s[0];
}
