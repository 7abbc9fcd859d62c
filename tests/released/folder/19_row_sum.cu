// Exercise 19. A row sum and its store predicate
//
// out[r] must be the sum of row r of a matrix that is stored row after row. A block takes 4 rows,
// with 32 threads for each. The partial sums and the cross-thread step are written. Decide who may
// store the result.
//
// The budget, with counts for each block:
//   global_store_lanes <= 4  (stores to global memory, once a thread)
//   global_load_sectors <= 160  (32-byte sectors that those loads touched)
//   block_instructions <= 280  (instructions once a block, however many warps ran them: its depth)
//   atomic_lanes <= 32  (atomic operations on any memory, once a thread)
//   busiest_block <= 1.75  (the input that the busiest block loads, as a multiple of the average)
//
// Run `reducelab exercise check row_sum`. Leave the next line as it is.
// reducelab: block=128

constexpr int FACTOR = 32;  // threads that share a row
constexpr int ROWS = 4;     // rows in a block

__global__ void reduce(const float* in, float* out, int rows, int columns) {
    int j = threadIdx.x % FACTOR;
    int row = blockIdx.x * ROWS + threadIdx.x / FACTOR;

    float mine = 0.0f;
    if (row < rows) {
        for (int k = j; k < columns; k += FACTOR) mine += in[row * columns + k];
    }

    for (int gap = FACTOR / 2; gap > 0; gap /= 2) mine += __shfl_down_sync(0xffffffff, mine, gap);

    out[row] = mine;
}
