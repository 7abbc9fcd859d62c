// Stands in for CUDA's header: the block, tiles of up to one warp, and their reduce.
#pragma once

namespace cooperative_groups {

struct thread_block {
  static REDUCELAB_INLINE void sync() { __syncthreads(); }
  static REDUCELAB_INLINE unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
  static REDUCELAB_INLINE unsigned num_threads() { return size(); }
  static REDUCELAB_INLINE unsigned thread_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }
  static REDUCELAB_INLINE dim3 group_index() { return blockIdx; }
  static REDUCELAB_INLINE dim3 thread_index() { return threadIdx; }
  static REDUCELAB_INLINE dim3 group_dim() { return blockDim; }
  static REDUCELAB_INLINE dim3 dim_threads() { return blockDim; }
};
REDUCELAB_INLINE thread_block this_thread_block() { return {}; }

struct grid_group {
  using Count = unsigned long long;
  static REDUCELAB_INLINE Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
  static REDUCELAB_INLINE Count block_rank() {
    return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static REDUCELAB_INLINE Count size() { return num_blocks() * thread_block::size(); }
  static REDUCELAB_INLINE Count num_threads() { return size(); }
  static REDUCELAB_INLINE Count thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  // A cooperative launch brings a counter, whose address is in two registers. The blocks' arrivals
  // add up to 2^31, so its top bit flips when the last one comes.
  static REDUCELAB_INLINE void sync() {
    __syncthreads();
    if (thread_block::thread_rank() == 0) {
      unsigned high, low;
      asm("mov.u32 %0, %%envreg1;" : "=r"(high));
      asm("mov.u32 %0, %%envreg2;" : "=r"(low));
      unsigned* arrivals = reinterpret_cast<unsigned*>(Count(high) << 32 | low) + 1;
      __threadfence();
      unsigned before = atomicAdd(arrivals, block_rank() ? 1u : (1u << 31) + 1 - unsigned(num_blocks()));
      while (!((*static_cast<volatile unsigned*>(arrivals) ^ before) >> 31)) {}
      __threadfence();
    }
    __syncthreads();
  }
};
REDUCELAB_INLINE grid_group this_grid() { return {}; }

#define REDUCELAB_TILE_SHUFFLE(NAME)                                 \
  template <class T> REDUCELAB_INLINE T NAME(T value, int lane) const { \
    return reducelab__##NAME##_sync(mask(), value, lane, SIZE);      \
  }

template <unsigned SIZE, class Parent = void> struct thread_block_tile {
  static_assert(SIZE <= 32 && (SIZE & (SIZE - 1)) == 0, "a tile is 1, 2, 4, 8, 16 or 32 threads");
  unsigned rank_in_parent, tiles_in_parent;

  static constexpr unsigned size() { return SIZE; }
  static constexpr unsigned num_threads() { return SIZE; }
  static REDUCELAB_INLINE unsigned thread_rank() { return thread_block::thread_rank() % SIZE; }
  REDUCELAB_INLINE unsigned meta_group_rank() const { return rank_in_parent; }
  REDUCELAB_INLINE unsigned meta_group_size() const { return tiles_in_parent; }
  REDUCELAB_INLINE void sync() const { __syncwarp(mask()); }
  REDUCELAB_INLINE int any(int vote) const { return __any_sync(mask(), vote); }
  REDUCELAB_INLINE int all(int vote) const { return __all_sync(mask(), vote); }
  REDUCELAB_INLINE unsigned ballot(int vote) const { return __ballot_sync(mask(), vote) >> first(); }
  REDUCELAB_TILE_SHUFFLE(shfl)
  REDUCELAB_TILE_SHUFFLE(shfl_up)
  REDUCELAB_TILE_SHUFFLE(shfl_down)
  REDUCELAB_TILE_SHUFFLE(shfl_xor)

 private:
  static REDUCELAB_INLINE unsigned first() { return thread_block::thread_rank() % 32 / SIZE * SIZE; }
  static REDUCELAB_INLINE unsigned mask() { return ~0U >> (32 - SIZE) << first(); }
};

template <unsigned SIZE, class Parent>
REDUCELAB_INLINE thread_block_tile<SIZE> tiled_partition(const Parent& parent) {
  return {parent.thread_rank() / SIZE, (parent.size() + SIZE - 1) / SIZE};
}

template <class Group> REDUCELAB_INLINE void sync(const Group& group) { group.sync(); }

#define REDUCELAB_GROUP_OP(NAME, RESULT) \
  template <class T> struct NAME { REDUCELAB_INLINE T operator()(T a, T b) const { return RESULT; } };
REDUCELAB_GROUP_OP(plus, a + b)
REDUCELAB_GROUP_OP(less, b < a ? b : a)
REDUCELAB_GROUP_OP(greater, a < b ? b : a)
REDUCELAB_GROUP_OP(bit_and, a & b)
REDUCELAB_GROUP_OP(bit_or, a | b)
REDUCELAB_GROUP_OP(bit_xor, a ^ b)

// Every thread of the tile calls it, and every one gets the answer.
template <unsigned SIZE, class T, class Op>
REDUCELAB_INLINE T reduce(const thread_block_tile<SIZE>& tile, T value, Op op) {
#pragma unroll
  for (int lane = SIZE / 2; lane > 0; lane /= 2) value = op(value, tile.shfl_xor(value, lane));
  return value;
}

}  // namespace cooperative_groups
