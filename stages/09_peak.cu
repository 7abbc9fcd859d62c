// Stage 9, peak: wide loads, many in flight, one launch, and the same bits on every run.
//
// What changed: a thread asks for several 16-byte packets before it uses any. The blocks leave
// their totals in global memory, and whichever finishes last combines them in a fixed order.
// Why it helps: bandwidth is bytes in flight over latency (Little's law). An H100 needs about
// 32 KiB in flight on each SM; 512 threads with four packets each are enough.
// Still slow: memory itself, and for small inputs the launch.
//
// load_bytes makes per_thread count packets. Two launches must not overlap, since they share `partials`.
// reducelab: block=256 per_thread=4 load_bytes=16 grid=card shared=0 output=total
#include "packet.cuh"
#include "reduction.cuh"
#include "shuffle.cuh"

__device__ Acc partials[REDUCELAB_MOST_BLOCKS];
__device__ unsigned tickets = 0;

// The 1 asks room for only one block on an SM. Pressed for registers, the assembler delays loads.
extern "C" __global__ void __launch_bounds__(BLOCK, 1)
reduce(const In* __restrict__ in, Acc* out, Index n) {
    __shared__ bool last;
    unsigned t = threadIdx.x;

    auto [head, tail] = whole_sectors(in, n);  // packets cover these, and block 0 the two ends

    constexpr unsigned GAP = BLOCK * WIDTH;  // between one thread's packets
    Index stride = Index(gridDim.x) * (LOADS * GAP);
    Index i = head + Index(blockIdx.x) * (LOADS * GAP) + t * WIDTH;
    Partial<> partial;
    #pragma unroll 1
    for (; i + (LOADS - 1) * GAP < tail; i += stride) {
        Packet packets[LOADS];
        #pragma unroll
        for (unsigned k = 0; k < LOADS; ++k) packets[k] = load(in + i + k * GAP);
        partial.add(packets, i, GAP);
    }
    #pragma unroll 1
    for (; i < tail; i += GAP) partial.add({load(in + i)}, i, GAP);  // fewer than LOADS are left

    Acc mine = partial.total();
    if (blockIdx.x == 0) {
        if (t < head) mine = combine(mine, map(in[t], t));
        if (tail + t < n) mine = combine(mine, map(in[tail + t], tail + t));
    }
    mine = block_reduce(mine);

    if (gridDim.x > 1) {
        if (t == 0) {
            partials[blockIdx.x] = mine;
            __threadfence();  // the total can be seen before the ticket can
            // The last ticket wraps the counter to 0, ready for the next launch.
            last = atomicInc(&tickets, gridDim.x - 1) == gridDim.x - 1;
            if (last) __threadfence();  // and the totals are read after the ticket
        }
        __syncthreads();  // `last` is written before the block reads it
        if (!last) return;

        mine = identity();
        for (unsigned b = t; b < gridDim.x; b += BLOCK) mine = combine(mine, partials[b]);
        mine = block_reduce(mine);
    }
    if (t == 0) out[0] = mine;
}
