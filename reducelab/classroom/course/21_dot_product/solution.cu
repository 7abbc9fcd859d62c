// All 32 lanes call it, and lane 0 gets their sum.
__device__ float warp_sum(float mine) {
    for (int gap = 16; gap > 0; gap /= 2) mine += __shfl_down_sync(0xffffffff, mine, gap);
    return mine;
}

__global__ void dot(int n, const float* x, const float* y, float* result) {
    __shared__ float warp_totals[256 / 32];
    int t = threadIdx.x;

    float mine = 0.0f;
    for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x) {
        mine += x[i] * y[i];
    }

    mine = warp_sum(mine);
    if (t % 32 == 0) warp_totals[t / 32] = mine;
    __syncthreads();  // every warp's total is stored before the first warp reads them
    if (t < 32) mine = warp_sum(t < 256 / 32 ? warp_totals[t] : 0.0f);

    if (t == 0) atomicAdd(result, mine);
}
