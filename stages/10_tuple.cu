// Stage 10, tuple: reduce several values together.
//
// What changed: this is stage 7's loop again, but map() is told each element's index, and Acc may
// be a struct: (value, index) for argmax, a count, a mean and m2 for a variance, or one
// accumulator for each op of `--op sum,min,max`. See the second half of ops.cuh.
// Why it helps: the input is read once however many results there are, and the reading is what
// costs. combine() works out every new field before any is stored, so none sees a half-made tuple.
// What it costs: no atomic is as wide as a tuple, so the blocks' totals take a second launch.
// Still slow: the loads are narrow, to keep the idea in view. Stage 9 takes the same ops.
//
// reducelab: per_thread=2 grid=card shared=0
#include "reduction.cuh"
#include "shuffle.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK) reduce(const In* in, Acc* out, Index n) {
    unsigned t = threadIdx.x;

    Index stride = Index(gridDim.x) * (2 * BLOCK);
    Acc mine = identity();
    for (Index i = Index(blockIdx.x) * (2 * BLOCK) + t; i < n; i += stride) {
        Acc pair = map(in[i], i);
        if (i + BLOCK < n) pair = combine(pair, map(in[i + BLOCK], i + BLOCK));
        mine = combine(mine, pair);
    }
    mine = block_reduce(mine);

    if (t == 0) out[blockIdx.x] = mine;
}
