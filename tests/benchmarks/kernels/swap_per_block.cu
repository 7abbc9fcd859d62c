// Each block adds its sum to the total with a compare-and-swap loop.
// reducelab: block=256 output=total
extern "C" __global__ void reduce(const int* in, int* out, unsigned n) {
    __shared__ int tile[256];
    unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();
    }
    if (t != 0) return;
    int mine = tile[0], seen = 0, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(out, assumed, assumed + mine);
    } while (seen != assumed);
}
