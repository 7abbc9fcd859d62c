// Stage 11, rfactor: along axes, with a split, partials, a cross-thread step and a store predicate.
//
// What changed: there is one answer for each row. As in TVM's rfactor, thread j of a row's FACTOR
// threads reduces packets j, j + FACTOR, ..., and then the threads combine their partials.
// Why it helps: the split is free to follow the shape. Short rows get few threads, which take
// a BATCH of rows to keep enough bytes in flight. Columns put neighbouring threads on neighbouring
// rows. A few long rows are shared among gridDim.y blocks, whose totals a second launch combines.
// Still slow: columns, and rows whose elements are not neighbours, load one element at a time.
//
// reducelab: block=256 per_thread=4 load_bytes=16
#include "axes.cuh"
#include "packet.cuh"
#include "reduction.cuh"
#include "rows.cuh"
#include "shuffle.cuh"
#include "staged.cuh"

extern "C" __global__ void __launch_bounds__(BLOCK, 1)  // the 1 keeps the loads together, as in 9
reduce(const In* __restrict__ in, Acc* out, Layout layout) {
    extern __shared__ Acc tile[];
    unsigned t = threadIdx.x;

    // The split. Whichever of j and row moves along memory must move with t, to coalesce.
    unsigned j = COLUMNS ? t / ROWS : t % FACTOR;
    Index row = Index(blockIdx.x) * (BATCH * ROWS) + (COLUMNS ? t % ROWS : t / FACTOR);
    constexpr unsigned NEXT = COLUMNS ? ROWS : 1;  // from thread j to thread j + 1

    // Each thread's partials: its share of each row, reduced in a register.
    Acc partials[BATCH];
    if constexpr (READING == STAGED) read_staged(partials, in, layout, j);
    else read_in_place(partials, in, layout, row, j);

    constexpr bool ALIGNED = !COLUMNS && BLOCK % 32 == 0 && (32 % FACTOR == 0 || FACTOR % 32 == 0);
    constexpr unsigned LANES = !ALIGNED ? 1 : FACTOR < 32 ? FACTOR : 32;
    static_assert(BATCH == 1 || LANES == FACTOR, "a batch's rows would race for the tile");
    #pragma unroll
    for (unsigned b = 0; b < BATCH; ++b, row += ROWS) {
        // The cross-thread step: shared memory, then shuffles if no row straddles a warp's edge.
        Acc mine = partials[b];
        #pragma unroll
        for (unsigned s = HALF<FACTOR>; s >= LANES; s /= 2) {
            if (j >= s && j < 2 * s) tile[t] = mine;
            __syncthreads();  // the upper half is stored before the lower half reads it
            if (j < s && j + s < FACTOR) mine = combine(mine, tile[t + s * NEXT]);
        }
        if (j < LANES) mine = warp_reduce<LANES>(mine);

        // The store. Only thread 0 of a row holds its total, and the last block has spare rows.
        bool in_range = row < layout.kept.count;
        Index slot = row * gridDim.y + blockIdx.y;
        if (PREDICATE) {
            if (j == 0 && in_range) out[slot] = mine;
        } else {
            // Before TVM's fix, every thread stored the total, and no other warp waited for it.
            if (j == 0) tile[t] = mine;
            __syncwarp();
            if (in_range) out[slot] = tile[t - j * NEXT];
        }
    }
}
