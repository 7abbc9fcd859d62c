// Stage 11, rfactor: along axes, with a split, partials, a cross-thread step and a store predicate.
//
// What changed: there is one answer for each row. As in TVM's rfactor, thread j of a row's FACTOR
// threads reduces pieces j, j + FACTOR, ..., and then the threads combine their partials.
// Why it helps: the split is free to follow the shape. Short rows get few threads. Columns put
// neighbouring threads on neighbouring rows. A few long rows are shared among gridDim.y blocks,
// whose totals a second launch combines.
// Still slow: a thread has one load in flight, and a narrow one unless rows are whole float4s.
//
// reducelab: block=256 per_thread=4
#include "axes.cuh"
#include "reduction.cuh"

constexpr unsigned ROWS = BLOCK / FACTOR;  // rows in a block
constexpr unsigned WIDTH = sizeof(In) < sizeof(float4) ? sizeof(float4) / sizeof(In) : 1;

extern "C" __global__ void reduce(const In* in, Acc* out, Layout layout) {
    extern __shared__ Acc tile[];
    unsigned t = threadIdx.x;

    // The split. Whichever of j and row moves along memory must move with t, to coalesce.
    unsigned j = layout.columns ? t / ROWS : t % FACTOR;
    unsigned next = layout.columns ? ROWS : 1;  // from thread j to thread j + 1
    Index row = Index(blockIdx.x) * ROWS + (layout.columns ? t % ROWS : t / FACTOR);
    bool in_range = row < layout.kept.count;

    // The partials: each thread reduces its share of the row in a register.
    const In* start = in + layout.kept.offset(row);
    Index length = in_range ? layout.reduced.count : 0;
    Index first = blockIdx.y * FACTOR + j, stride = gridDim.y * FACTOR;
    Acc mine = identity();
    if (WIDTH > 1 && layout.wide) {
        for (Index i = first * WIDTH; i < length; i += stride * WIDTH) {
            float4 packet = *reinterpret_cast<const float4*>(start + layout.reduced.offset(i));
            In x[WIDTH];
            memcpy(x, &packet, sizeof(x));
            for (unsigned e = 0; e < WIDTH; ++e) mine = combine(mine, map(x[e], i + e));
        }
    } else {
        for (Index i = first; i < length; i += stride)
            mine = combine(mine, map(start[layout.reduced.offset(i)], i));
    }

    // The cross-thread step: a tree for each row, which starts at a power of two.
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it
    #pragma unroll
    for (unsigned s = 512; s > 0; s /= 2) {
        if (s >= FACTOR) continue;
        if (j < s && j + s < FACTOR) tile[t] = combine(tile[t], tile[t + s * next]);
        __syncthreads();  // this level is written before the next one reads it
    }

    // The store. Before TVM's fix, all of a row's threads made it.
    if (in_range && (j == 0 || !PREDICATE)) out[row * gridDim.y + blockIdx.y] = tile[t - j * next];
}
