// As a signed integer, -0.0 is below every negative float, so it wins if it comes last.
// reducelab: op=min output=total
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    if (in[i] >= 0) atomicMin((int*)out, __float_as_int(in[i]));  // expect: wrong-result
    else atomicMax((unsigned*)out, __float_as_uint(in[i]));
}
