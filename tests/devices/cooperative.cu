// Two kernels that share a variable. One of them needs a cooperative launch.
#include <cooperative_groups.h>

__device__ int slots[8];

extern "C" __global__ void rotate(int* out, int add) {
    if (threadIdx.x == 0) slots[blockIdx.x] += add;
    cooperative_groups::this_grid().sync();
    if (threadIdx.x == 1) out[blockIdx.x] = slots[(blockIdx.x + 1) % gridDim.x];
}

extern "C" __global__ void twice() { slots[threadIdx.x] *= 2; }
