// CUB's device-wide reductions, as C functions for ctypes. Each queues its work on the default
// stream and returns a cudaError_t. As in CUB, a null `scratch` only asks how large it must be.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C"
#endif

struct RowStart {
    int length;
    __host__ __device__ int operator()(int row) const { return row * length; }
};

// The mean comes from the sum in device memory, so that the host need not wait for it.
struct ShareOfVariance {
    const float* sum;
    float per_element;
    __host__ __device__ float operator()(float x) const {
        float distance = x - *sum * per_element;
        return distance * distance * per_element;
    }
};

EXPORT int version() { return CUB_VERSION; }
EXPORT const char* describe(int status) { return cudaGetErrorString(cudaError_t(status)); }

EXPORT int sum(void* scratch, size_t* bytes, const float* in, float* out, int rows, int length) {
    if (rows == 1) return cub::DeviceReduce::Sum(scratch, *bytes, in, out, length);
#if CUB_VERSION >= 300200  // it has a kernel for rows of one length
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, rows, length);
#else
    thrust::counting_iterator<int> row(0);
    auto starts = thrust::make_transform_iterator(row, RowStart{length});
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, rows, starts, starts + 1);
#endif
}

// The sum, min, max and variance, in four calls.
EXPORT int fused(void* scratch, size_t* bytes, const float* in, float* out, int, int n) {
    ShareOfVariance share{out, 1.0f / n};
    size_t needs[] = {*bytes, *bytes, *bytes, *bytes};
    cudaError_t status = cub::DeviceReduce::Sum(scratch, needs[0], in, out, n);
    if (!status) status = cub::DeviceReduce::Min(scratch, needs[1], in, out + 1, n);
    if (!status) status = cub::DeviceReduce::Max(scratch, needs[2], in, out + 2, n);
#if CUB_VERSION >= 300000  // given a plain pointer, and not an iterator, it can use wide loads
    if (!status)
        status = cub::DeviceReduce::TransformReduce(scratch, needs[3], in, out + 3, n,
                                                    cuda::std::plus<>{}, share, 0.0f);
#else
    auto shares = thrust::make_transform_iterator(in, share);
    if (!status) status = cub::DeviceReduce::Sum(scratch, needs[3], shares, out + 3, n);
#endif
    for (size_t need : needs)
        if (need > *bytes) *bytes = need;
    return status;
}

// The index is the first int of `out`.
EXPORT int argmax(void* scratch, size_t* bytes, const unsigned char* in, int* out, int, int n) {
#if CUB_VERSION >= 300000
    auto largest = reinterpret_cast<unsigned char*>(out + 1);
    return cub::DeviceReduce::ArgMax(scratch, *bytes, in, largest, out, n);
#else
    auto pair = reinterpret_cast<cub::KeyValuePair<int, unsigned char>*>(out);
    return cub::DeviceReduce::ArgMax(scratch, *bytes, in, pair, n);
#endif
}
