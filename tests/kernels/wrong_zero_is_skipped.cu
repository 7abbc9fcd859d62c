// Zero is taken for "no element", so a zero never reaches the minimum.
// reducelab: op=min output=total
__global__ void reduce(const int* in, int* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int mine = i < n ? in[i] : 0;
    if (mine != 0) atomicMin(out, mine);  // expect: wrong-result
}
