// An array seen as rows: one row for each output, holding the elements that are reduced into it.
#pragma once
#include "reduction.cuh"

#ifndef REDUCELAB_FACTOR
#define REDUCELAB_FACTOR 32
#define REDUCELAB_PREDICATE true
#endif
constexpr unsigned FACTOR = REDUCELAB_FACTOR;    // --factor: the threads that share a row
constexpr bool PREDICATE = REDUCELAB_PREDICATE;  // false with --no-predicate

struct Axes {
    long long count;  // the product of the sizes
    long long rank;
    long long size[16], stride[16];  // the innermost axis first, and strides in elements

    // Where the i-th position lies, in C order. For one axis, that is just i * stride[0].
    __device__ __forceinline__ long long offset(Index i) const {
        long long offset = 0;
        #pragma unroll
        for (int axis = 0; axis < 16; ++axis) {
            if (axis + 1 == rank) return offset + i * stride[axis];
            offset += i % Index(size[axis]) * stride[axis];
            i /= Index(size[axis]);
        }
        return offset;
    }
};

struct Layout {
    Axes kept;          // from one row to the next
    Axes reduced;       // along a row
    int columns, wide;  // whether neighbours in memory are in different rows; and rows are float4s
};
