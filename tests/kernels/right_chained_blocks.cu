// Each block waits for the one before it, through a flag that atomics read and write.
// reducelab: block=32 grid=5 output=total
__device__ unsigned turn;

__global__ void chain(const int* in, int* out, int n) {
    int v = 0;
    for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += 160) v += in[i];
    for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);
    if (threadIdx.x != 0) return;
    while (atomicAdd(&turn, 0) != blockIdx.x) {}
    __threadfence();
    *out += v;
    __threadfence();
    atomicInc(&turn, 4);  // the last block wraps it to 0
}
