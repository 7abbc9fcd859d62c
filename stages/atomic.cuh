// combine(), applied atomically to a total in global memory.
#pragma once
#include "reduction.cuh"

template <int BYTES> struct Word { using Type = unsigned; };
template <> struct Word<8> { using Type = unsigned long long; };

// For an op that the hardware lacks: guess the total, and swap in the new one if the guess was
// right. A wrong guess returns the truth, which is the next guess.
template <class T> __device__ void compare_and_swap_loop(T* total, T mine) {
    using Bits = typename Word<sizeof(T)>::Type;
    union { T value; Bits bits; } guess = {identity()}, wanted;
    while (true) {
        wanted.value = combine(guess.value, mine);
        if (wanted.bits == guess.bits) return;  // nothing to change, as for most blocks of a max
        Bits found = atomicCAS(reinterpret_cast<Bits*>(total), guess.bits, wanted.bits);
        if (found == guess.bits) return;
        guess.bits = found;
    }
}

// L1 and L2Square count as Sum, whose combine they inherit.
template <class Base> constexpr bool is_op = __is_base_of(Base, Op);

// Cards before Pascal have no atomicAdd for doubles.
#if __CUDA_ARCH__ < 600
template <class T> constexpr bool has_atomic_add = sizeof(T) == 4;
#else
template <class T> constexpr bool has_atomic_add = true;
#endif

// Any thread may call it. The total must start at identity().
template <class T> __device__ void atomic_combine(T* total, T mine) {
    constexpr bool integer = T(0.5) == 0;
    using Bits = typename Word<sizeof(T)>::Type;
    if constexpr (is_op<Sum<T>> && integer) atomicAdd(reinterpret_cast<Bits*>(total), Bits(mine));
    else if constexpr (is_op<Sum<T>> && has_atomic_add<T>) atomicAdd(total, mine);
    else if constexpr (is_op<Min<T>> && integer) atomicMin(total, mine);
    else if constexpr (is_op<Max<T>> && integer) atomicMax(total, mine);
    else compare_and_swap_loop(total, mine);
}
