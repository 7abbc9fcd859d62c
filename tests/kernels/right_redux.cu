// Ampere's one-instruction warp sum, a device global, and a ticket for the last block.
// reducelab: block=32 output=total
__device__ int running;
__device__ unsigned done;

__global__ void sum(const int* in, int* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    int v = __reduce_add_sync(0xffffffff, i < n ? in[i] : 0);
    if (threadIdx.x != 0) return;
    atomicAdd(&running, v);
    __threadfence();
    if (atomicInc(&done, gridDim.x - 1) == gridDim.x - 1) *out = atomicExch(&running, 0);
}
