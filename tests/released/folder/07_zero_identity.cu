// Exercise 7. Find the bug: a sum turned into a max
//
// Someone made a maximum out of a sum by changing each + to fmaxf. It passed their tests, on
// inputs from 0 to 99. Make it right for inputs of either sign, large or small.
//
// The budget, with counts for each block:
//   block_instructions <= 280  (instructions once a block, however many warps ran them: its depth)
//   atomic_lanes <= 32  (atomic operations on any memory, once a thread)
//   busiest_block <= 1.75  (the input that the busiest block loads, as a multiple of the average)
//
// Run `reducelab exercise check zero_identity`. Leave the next line as it is.
// reducelab: op=max block=256 per_thread=2

__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * (2 * blockDim.x) + t;
    float mine = i < n ? in[i] : 0.0f;
    if (i + blockDim.x < n) mine = fmaxf(mine, in[i + blockDim.x]);
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) tile[t] = fmaxf(tile[t], tile[t + s]);
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
