// What is being reduced. For the paper's sum of floats, read In and Acc as float, identity() as 0,
// map(x) as x and combine(a, b) as a + b. reducelab sets the macros for any other op or dtype.
#pragma once

#ifndef REDUCELAB_OP
#define REDUCELAB_OP Sum<float>
#define REDUCELAB_ELEMENT float
#define REDUCELAB_INDEX unsigned
#define REDUCELAB_BLOCK 128
#define REDUCELAB_PER_THREAD 4
#define REDUCELAB_MOST_BLOCKS 8192  // the largest grid that will be launched
#endif

#if defined(REDUCELAB_F16)
#include <cuda_fp16.h>
#elif defined(REDUCELAB_BF16)
#include <cuda_bf16.h>
#endif

using Element = REDUCELAB_ELEMENT;
using Index = REDUCELAB_INDEX;  // 32 bits wide unless the input needs 64
constexpr unsigned BLOCK = REDUCELAB_BLOCK;

#include "ops.cuh"
#ifdef REDUCELAB_OWN_OPS
#include "reducelab_own_ops.cuh"  // made from the file that --op names
#endif

using Op = REDUCELAB_OP;
using Acc = decltype(Op::identity());

__device__ inline Acc identity() { return Op::identity(); }
__device__ inline Acc combine(Acc a, Acc b) { return Op::combine(a, b); }

#ifndef REDUCELAB_LATER_PASS
using In = Element;
__device__ inline Acc map(In x, Index i) { return Op::map(x, i); }
#ifndef REDUCELAB_NEEDS_INDEX  // as argmin and argmax do
__device__ inline Acc map(In x) { return map(x, 0); }
#endif
#else
using In = Acc;  // a later pass reads the partial results of the one before
__device__ inline Acc map(In x, Index = 0) { return x; }
#endif
