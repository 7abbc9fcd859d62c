// One warp, with a long loop.
// reducelab: block=32 grid=1
extern "C" __global__ void reduce(const float* in, float* out, unsigned n) {
    __shared__ float tile[32];
    unsigned t = threadIdx.x;
    float mine = 0;
    for (unsigned i = t; i < n; i += blockDim.x) mine += in[i];
    tile[t] = mine;
    __syncthreads();
    if (t != 0) return;
    for (unsigned k = 1; k < 32; k++) mine += tile[k];
    out[0] = mine;
}
