// CUB's DeviceReduce, as a rung of the ladder. Macros give the types, and the METHOD, such as Sum.
#include <cub/device/device_reduce.cuh>

#include <cstdint>

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C"
#endif

EXPORT const char* describe(int status) { return cudaGetErrorString(cudaError_t(status)); }

// As in CUB, a null `scratch` only asks how large it must be.
EXPORT int reduce(void* scratch, size_t* bytes, const INPUT_TYPE* in, RESULT_TYPE* out, int n) {
    return cub::DeviceReduce::METHOD(scratch, *bytes, in, out, n);
}

// The whole job, for the simulator. A card is timed on `reduce` alone.
void solve(const INPUT_TYPE* in, RESULT_TYPE* out, int n) {
    void* scratch;
    size_t bytes;
    reduce(nullptr, &bytes, in, out, n);
    cudaMalloc(&scratch, bytes);
    reduce(scratch, &bytes, in, out, n);
    cudaFree(scratch);
}
