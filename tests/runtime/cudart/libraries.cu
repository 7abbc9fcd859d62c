// Thrust, and CUB's device layer, as programs for CUDA 11 call them. thrust/sequence.h is left out.
#include <thrust/device_vector.h>
#include <thrust/extrema.h>
#include <thrust/transform_reduce.h>

#include <cub/device/device_reduce.cuh>
#include <cub/iterator/transform_input_iterator.cuh>

struct Square : thrust::unary_function<int, int> {
    __host__ __device__ int operator()(int x) const { return x * x; }
};

int main() {
    thrust::device_vector<int> values(100000), largest(1);
    thrust::sequence(values.begin(), values.end(), -50000);
    printf("%d\n", thrust::transform_reduce(values.begin() + 50000, values.begin() + 50011, Square(), 0, thrust::plus<int>()));
    cub::TransformInputIterator<int, Square, int *> squares(values.data().get() + 10000, Square());
    size_t bytes = 0;
    cub::DeviceReduce::Reduce(nullptr, bytes, squares, largest.data().get(), 70000, cub::Max(), 0);
    thrust::device_vector<char> scratch(bytes);
    cub::DeviceReduce::Reduce(scratch.data().get(), bytes, squares, largest.data().get(), 70000, cub::Max(), 0);
    printf("%d\n", int(largest[0]));
    printf("%d\n", int(*thrust::minmax_element(values.begin(), values.end()).first));
    int *unset;
    cudaMalloc(&unset, 40);
    return thrust::transform_reduce(thrust::device, unset, unset + 10, Square(), 0, thrust::plus<int>()) == 1;
}
