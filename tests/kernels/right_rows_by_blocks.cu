// One block for each row of a matrix.
// reducelab: block=32
__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
__global__ void reduce(const float* in, float* out, int rows, int columns) {
    float mine = 0;
    for (int k = threadIdx.x; k < columns; k += 32) mine += in[blockIdx.x * columns + k];
    mine = warp_sum(mine);
    if (threadIdx.x == 0) out[blockIdx.x] = mine;
}
