// Exercise 4. One lane to a bank
//
// The lanes of a warp reach for slots that lie in the same banks of shared memory, and so they
// queue. Remove the conflicts without bringing the divergence back.
//
// The budget, with counts for each block:
//   divergent_branches <= 16  (branches at which a warp's lanes went both ways)
//   bank_conflicts <= 0  (wavefronts beyond the ideal)
//   block_instructions <= 280  (instructions once a block, however many warps ran them: its depth)
//   atomic_lanes <= 32  (atomic operations on any memory, once a thread)
//   busiest_block <= 1.75  (the input that the busiest block loads, as a multiple of the average)
//
// Run `reducelab exercise check sequential`. Leave the next line as it is.
// reducelab: block=256

__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
