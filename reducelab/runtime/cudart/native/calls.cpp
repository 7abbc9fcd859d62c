// The calls that cannot be forwarded as they are: they take or fill in a structure, whose layout
// only the compiler knows, or they return text, or they call the program back.

#include <cuda_runtime_api.h>
#include <string.h>

#include "forward.h"

namespace {

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    Frames frames;
};

// `kernel<<<...>>>(arguments)` pushes one, and nvcc's stub pops it. An argument may launch too.
thread_local Configuration pushed[8];
thread_local int depth;
thread_local const Frames *launched_from;

cudaError_t call(const char *name, const Arguments &arguments) {
    return cudaError_t(forward(name, arguments));
}

cudaError_t launch(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                   cudaStream_t stream, bool cooperative) {
    Frames frames = launched_from ? *launched_from : frames_here();
    launched_from = nullptr;
    return cudaError_t(forward("launch",
                               {Word(kernel), Word(&grid), Word(&block), Word(arguments), shared,
                                Word(stream), cooperative},
                               frames));
}

size_t room(const void *pointer, size_t known) {
    return known != SIZE_MAX ? known : heap_room(pointer);
}

const char *error_text(cudaError_t error, bool as_name) {
    static char texts[1024][2][96];
    char *text = texts[unsigned(error) < 1024 ? error : 1023][as_name];
    if (!*text) forward("error_text", {Word(text), Word(error), as_name});
    return text;
}

}  // namespace

extern "C" {

// Each file's device code is known by the address of its fat binary.
void **__cudaRegisterFatBinary(void *wrapper) { return ((void ***)wrapper)[1]; }
void __cudaRegisterFatBinaryEnd(void **) {}
char __cudaInitModule(void **) { return true; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    pushed[depth++ % 8] = {grid, block, shared, stream, frames_here()};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    // A kernel that is called through a pointer, with no <<<...>>>, has pushed nothing.
    if (!depth) return cudaErrorMissingConfiguration;
    const Configuration &top = pushed[--depth % 8];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    launched_from = &top.frames;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **handle, const void *kernel) {
    *handle = kernel;
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream) {
    return launch(kernel, grid, block, arguments, shared, stream, false);
}

cudaError_t __cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared, cudaStream_t stream) {
    return launch(kernel, grid, block, arguments, shared, stream, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream) {
    return launch(kernel, grid, block, arguments, shared, stream, true);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
    bool cooperative = false;
    for (unsigned i = 0; i < config->numAttrs; ++i) {
        const cudaLaunchAttribute &attribute = config->attrs[i];
        if (attribute.id == cudaLaunchAttributeCooperative) cooperative = attribute.val.cooperative;
        if (attribute.id == cudaLaunchAttributeClusterDimension)
            return call("cudaLaunchAttributeClusterDimension", {});  // refused by that name
    }
    return launch(kernel, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes,
                  config->stream, cooperative);
}

// A stream's work is done as it is queued, so its callbacks are due at once.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t callback, void *data) {
    cudaError_t status = cudaStreamQuery(stream);
    if (!status) callback(data);
    return status;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data,
                                  unsigned) {
    cudaError_t status = cudaStreamQuery(stream);
    if (!status) callback(stream, cudaSuccess, data);
    return status;
}

// The sizes are those that the compiler could see, of a local array for one.
cudaError_t reducelab_copy(void *to, const void *from, size_t count, cudaMemcpyKind kind,
                           size_t to_size, size_t from_size, int to_bits, int from_bits) {
    return call("cudaMemcpy", {Word(to), Word(from), count, kind, room(to, to_size),
                               room(from, from_size), Word(to_bits), Word(from_bits)});
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t count, cudaMemcpyKind kind) {
    return reducelab_copy(to, from, count, kind, SIZE_MAX, SIZE_MAX, 0, 0);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return call("cudaMemcpyAsync",
                {Word(to), Word(from), count, kind, heap_room(to), heap_room(from), Word(stream)});
}

const char *cudaGetErrorName(cudaError_t error) { return error_text(error, true); }
const char *cudaGetErrorString(cudaError_t error) { return error_text(error, false); }

cudaError_t cudaRuntimeGetVersion(int *version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int *version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *out, const void *kernel) {
    *out = {};
    return call("cudaFuncGetAttributes",
                {Word(kernel), Word(&out->sharedSizeBytes), Word(&out->maxThreadsPerBlock),
                 Word(&out->maxDynamicSharedSizeBytes), Word(&out->ptxVersion),
                 Word(&out->binaryVersion), Word(&out->numRegs)});
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *out, int device) {
    *out = {};
    if (int status = call("device_name", {Word(out->name), Word(&out->totalGlobalMem), Word(device)}))
        return cudaError_t(status);
    int value;
#define FILL(field, attribute) \
    cudaDeviceGetAttribute(&value, cudaDevAttr##attribute, device), out->field = value;
    FILL(major, ComputeCapabilityMajor) FILL(minor, ComputeCapabilityMinor)
    FILL(multiProcessorCount, MultiProcessorCount) FILL(warpSize, WarpSize)
    FILL(maxThreadsPerBlock, MaxThreadsPerBlock) FILL(maxThreadsDim[0], MaxBlockDimX)
    FILL(maxThreadsDim[1], MaxBlockDimY) FILL(maxThreadsDim[2], MaxBlockDimZ)
    FILL(maxGridSize[0], MaxGridDimX) FILL(maxGridSize[1], MaxGridDimY)
    FILL(maxGridSize[2], MaxGridDimZ) FILL(regsPerBlock, MaxRegistersPerBlock)
    FILL(sharedMemPerBlock, MaxSharedMemoryPerBlock) FILL(totalConstMem, TotalConstantMemory)
    FILL(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin)
    FILL(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)
    FILL(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock)
    FILL(regsPerMultiprocessor, MaxRegistersPerMultiprocessor)
    FILL(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)
    FILL(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor)
    FILL(memoryBusWidth, GlobalMemoryBusWidth) FILL(l2CacheSize, L2CacheSize)
    FILL(memPitch, MaxPitch) FILL(textureAlignment, TextureAlignment)
    FILL(canMapHostMemory, CanMapHostMemory) FILL(unifiedAddressing, UnifiedAddressing)
    FILL(managedMemory, ManagedMemory) FILL(concurrentManagedAccess, ConcurrentManagedAccess)
    FILL(concurrentKernels, ConcurrentKernels) FILL(asyncEngineCount, AsyncEngineCount)
    FILL(cooperativeLaunch, CooperativeLaunch) FILL(memoryPoolsSupported, MemoryPoolsSupported)
    FILL(streamPrioritiesSupported, StreamPrioritiesSupported)
#if CUDART_VERSION < 13000  // For later ones, include/legacy.h does it.
    FILL(clockRate, ClockRate) FILL(memoryClockRate, MemoryClockRate) FILL(deviceOverlap, GpuOverlap)
#endif
    return cudaSuccess;
}

// There is one card, so it is the best match.
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { return cudaGetDevice(device); }

}  // extern "C"
