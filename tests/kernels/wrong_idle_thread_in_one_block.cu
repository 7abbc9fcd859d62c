// With a single block, only an extreme planted behind thread 77 shows the fault.
// reducelab: op=max block=256 grid=1
__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;
    float mine = -INFINITY;
    for (int i = t; i < n; i += 256) mine = fmaxf(mine, in[i]);
    tile[t] = mine;
    for (int s = 128; s > 0; s /= 2) {
        __syncthreads();
        if (t < s && t != 77) tile[t] = fmaxf(tile[t], tile[t + s]);  // expect: wrong-result
    }
    if (t == 0) out[0] = tile[0];
}
