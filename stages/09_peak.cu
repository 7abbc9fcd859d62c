// Stage 9, peak: wide loads, many in flight, one launch, and the same bits on every run.
//
// What changed: a thread asks for several float4s, of 16 bytes each, before it uses any. The blocks
// leave their totals in global memory, and whichever finishes last combines them in a fixed order.
// Why it helps: bandwidth is bytes in flight over latency (Little's law). An H100 needs about
// 32 KiB in flight on each SM; 512 threads with four float4s each are enough.
// Still slow: memory itself, and for small inputs the launch.
//
// reducelab: block=256 per_thread=4 load_bytes=16 grid=card shared=0 output=total
#include "reduction.cuh"
#include "shuffle.cuh"

constexpr unsigned LOADS = REDUCELAB_PER_THREAD;         // the launch line's per_thread
constexpr unsigned WIDTH = sizeof(float4) / sizeof(In);  // four floats, or 16 bytes of any type

__device__ Acc partials[REDUCELAB_MOST_BLOCKS];  // so two launches must not overlap
__device__ unsigned tickets = 0;

__device__ Acc total_of(float4 packet, Index first) {
    In x[WIDTH];
    memcpy(x, &packet, sizeof(x));
    Acc total = map(x[0], first);
    for (unsigned e = 1; e < WIDTH; ++e) total = combine(total, map(x[e], first + e));
    return total;
}

// The 1 lets the compiler use more registers, so it can keep the loads in flight.
extern "C" __global__ void __launch_bounds__(BLOCK, 1) reduce(const In* in, Acc* out, Index n) {
    __shared__ bool last;
    unsigned t = threadIdx.x;

    const float4* packets = reinterpret_cast<const float4*>(in);  // cudaMalloc has aligned it
    Index count = n / WIDTH, stride = Index(gridDim.x) * BLOCK, p = Index(blockIdx.x) * BLOCK + t;
    Acc mine = identity();
    if (count * WIDTH + p < n) mine = map(in[count * WIDTH + p], count * WIDTH + p);  // the odd end
    for (; p + (LOADS - 1) * stride < count; p += LOADS * stride) {
        float4 loaded[LOADS];
        #pragma unroll
        for (unsigned k = 0; k < LOADS; ++k) loaded[k] = packets[p + k * stride];
        #pragma unroll
        for (unsigned k = 0; k < LOADS; ++k)
            mine = combine(mine, total_of(loaded[k], (p + k * stride) * WIDTH));
    }
    for (; p < count; p += stride) mine = combine(mine, total_of(packets[p], p * WIDTH));
    mine = block_reduce(mine);

    if (t == 0) {
        partials[blockIdx.x] = mine;
        __threadfence();  // the total can be seen before the ticket can
        last = atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1;  // which wraps it to 0
        if (last) __threadfence();  // and the totals are read after the ticket
    }
    __syncthreads();  // `last` is written before the block reads it
    if (!last) return;

    mine = identity();
    for (unsigned b = t; b < gridDim.x; b += BLOCK) mine = combine(mine, partials[b]);
    mine = block_reduce(mine);
    if (t == 0) out[0] = mine;
}
