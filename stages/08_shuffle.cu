// Stage 8, shuffle: a shuffle tail, and one atomic per block.
//
// What changed: the last warp passes values from register to register, and each block merges its
// total straight into out[0], which starts at the identity. This schedule was proposed for
// the BladeDISC compiler's reductions to one number.
// Why it helps: a shuffle is a store, a warp barrier and a load in one instruction, and there is
// no second launch.
// What it costs: blocks finish in any order and float addition is not associative, so the last
// bits of a float sum can change from run to run.
// Still slow: a thread asks for only two elements at a time, and waits before asking for more.
//
// reducelab: per_thread=2 grid=card output=total
#include "atomic.cuh"
#include "reduction.cuh"

extern "C" __global__ void reduce(const In* in, Acc* out, Index n) {
    extern __shared__ Acc tile[];
    unsigned t = threadIdx.x;

    Index stride = Index(gridDim.x) * (2 * BLOCK);
    Acc mine = identity();
    for (Index i = Index(blockIdx.x) * (2 * BLOCK) + t; i < n; i += stride) {
        Acc pair = map(in[i]);
        if (i + BLOCK < n) pair = combine(pair, map(in[i + BLOCK]));
        mine = combine(mine, pair);
    }
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    #pragma unroll
    for (unsigned s = BLOCK / 2; s > 32; s /= 2) {
        if (t < s) tile[t] = combine(tile[t], tile[t + s]);
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t < 32) {
        if (BLOCK >= 64) mine = combine(tile[t], tile[t + 32]);
        #pragma unroll
        for (unsigned s = 16; s > 0; s /= 2)
            mine = combine(mine, __shfl_down_sync(0xffffffff, mine, s));
    }

    if (t == 0) atomic_combine(out, mine);
}
