// CUB's own header, and the iterators that it used to bring.
#include_next <cub/cub.cuh>

#include "../stand_ins/transform_input_iterator.cuh"
