constexpr int BLOCK = 256;
constexpr int GRID = 8;

// All 32 lanes call it, and lane 0 gets their sum.
__device__ float warp_sum(float mine) {
    for (int gap = 16; gap > 0; gap /= 2) mine += __shfl_down_sync(0xffffffff, mine, gap);
    return mine;
}

__global__ void reduce(const float* in, float* out, int n) {
    int t = threadIdx.x;

    float mine = 0.0f;
    for (int i = blockIdx.x * BLOCK + t; i < n; i += GRID * BLOCK) mine += in[i];

    mine = warp_sum(mine);
    if (t % 32 == 0) atomicAdd(out, mine);
}
