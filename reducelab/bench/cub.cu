// CUB's device-wide reductions, as C functions for ctypes. Each queues its work on the default
// stream and returns a cudaError_t. As in CUB, a null `scratch` only asks how large it must be.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/version.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cmath>

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C"
#endif

EXPORT int version() { return CUB_VERSION; }
EXPORT const char* describe(int status) { return cudaGetErrorString(cudaError_t(status)); }

struct Plus {
    __host__ __device__ float operator()(float a, float b) const { return a + b; }
};

template <class T, class Combine, class Map>
cudaError_t map_reduce(void* scratch, size_t& bytes, const float* in, T* out, int n,
                       Combine combine, Map map, T identity) {
#if CUB_VERSION >= 200400  // given a plain pointer, and not an iterator, it can use wide loads
    return cub::DeviceReduce::TransformReduce(scratch, bytes, in, out, n, combine, map, identity);
#else
    auto mapped = thrust::make_transform_iterator(in, map);
    return cub::DeviceReduce::Reduce(scratch, bytes, mapped, out, n, combine, identity);
#endif
}

// The usual calls.

struct RowStart {
    int length;
    __host__ __device__ int operator()(int row) const { return row * length; }
};

EXPORT int sum(void* scratch, size_t* bytes, const float* in, float* out, int rows, int length) {
    if (rows == 1) return cub::DeviceReduce::Sum(scratch, *bytes, in, out, length);
    thrust::counting_iterator<int> row(0);
    auto starts = thrust::make_transform_iterator(row, RowStart{length});
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, rows, starts, starts + 1);
}

// The mean comes from the sum in device memory, so that the host need not wait for it.
struct ShareOfVariance {
    const float* sum;
    float per_element;
    __host__ __device__ float operator()(float x) const {
        float distance = x - *sum * per_element;
        return distance * distance * per_element;
    }
};

// The sum, min, max and variance, in four calls.
EXPORT int fused(void* scratch, size_t* bytes, const float* in, float* out, int, int n) {
    ShareOfVariance share{out, 1.0f / n};
    size_t needs[] = {*bytes, *bytes, *bytes, *bytes};
    cudaError_t status = cub::DeviceReduce::Sum(scratch, needs[0], in, out, n);
    if (!status) status = cub::DeviceReduce::Min(scratch, needs[1], in, out + 1, n);
    if (!status) status = cub::DeviceReduce::Max(scratch, needs[2], in, out + 2, n);
    if (!status) status = map_reduce(scratch, needs[3], in, out + 3, n, Plus{}, share, 0.0f);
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

// For a dot product, y follows x in memory.
template <class T> struct ProductAt {
    const T *x, *y;
    static __host__ __device__ float times(float a, float b) { return a * b; }
    static __host__ __device__ float times(float4 a, float4 b) {
        return (a.x * b.x + a.y * b.y) + (a.z * b.z + a.w * b.w);
    }
    __host__ __device__ float operator()(int i) const { return times(x[i], y[i]); }
};

template <class T> int sum_products(void* scratch, size_t& bytes, const T* x, float* out, int n) {
    thrust::counting_iterator<int> i(0);
    auto products = thrust::make_transform_iterator(i, ProductAt<T>{x, x + n});
    return cub::DeviceReduce::Sum(scratch, bytes, products, out, n);
}

EXPORT int dot(void* scratch, size_t* bytes, const float* x, float* out, int, int n) {
    return sum_products(scratch, *bytes, x, out, n);
}

// The best forms: what someone who knows CUB well would write.

// The host makes the variance from the two sums. That is the cheapest way there is, though it
// loses digits when the mean is far from zero.
struct Statistics { float sum, least, most, squares; };

struct StatisticsOfOne {
    __host__ __device__ Statistics operator()(float x) const { return {x, x, x, x * x}; }
};

struct MergeStatistics {
    __host__ __device__ Statistics operator()(Statistics a, Statistics b) const {
        return {a.sum + b.sum, fminf(a.least, b.least), fmaxf(a.most, b.most),
                a.squares + b.squares};
    }
};

EXPORT int fused_in_one_pass(void* scratch, size_t* bytes, const float* in, Statistics* out, int,
                             int n) {
    Statistics none{0, INFINITY, -INFINITY, 0};
    return map_reduce(scratch, *bytes, in, out, n, MergeStatistics{}, StatisticsOfOne{}, none);
}

// Through an iterator, CUB cannot widen the loads itself.
EXPORT int dot_by_fours(void* scratch, size_t* bytes, const float4* x, float* out, int, int n) {
    return sum_products(scratch, *bytes, x, out, n / 4);
}

// A segmented sum gives each row one block, which leaves most of the card idle if rows are few.
EXPORT int sum_row_by_row(void* scratch, size_t* bytes, const float* in, float* out, int rows,
                          int length) {
    cudaError_t status = cudaSuccess;
    for (int row = 0; row < rows && !status; ++row)
        status = cub::DeviceReduce::Sum(scratch, *bytes, in + row * length, out + row, length);
    return status;
}

#if CUB_VERSION >= 300100
EXPORT int sum_fixed_length(void* scratch, size_t* bytes, const float* in, float* out, int rows,
                            int length) {
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, in, out, rows, length);
}
#endif
