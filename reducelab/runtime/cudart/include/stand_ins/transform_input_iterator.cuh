// The iterators that CUB had before CUDA 13, in terms of Thrust's.
#pragma once

#if CUDART_VERSION >= 13000
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace cub {
template <class Value, class Function, class Input, class Offset = ptrdiff_t>
using TransformInputIterator = thrust::transform_iterator<Function, Input, Value, Value>;

template <class Value, class Offset = ptrdiff_t>
using CountingInputIterator = thrust::counting_iterator<Value>;

template <class Value, class Offset = ptrdiff_t>
using ConstantInputIterator = thrust::constant_iterator<Value>;
}  // namespace cub
#endif
