// Uses the runtime API as its documentation says, and old programs' habits. argv[1] picks a part.
#include <cooperative_groups.h>
#include <cublas_v2.h>
#include <cuda_profiler_api.h>
#include <helper_cuda.h>
#include <helper_functions.h>
#include <omp.h>

#include "../common/book.h"

#define CHECK(...) ((__VA_ARGS__) ? 0 : (printf("line %d is false\n", __LINE__), exit(3), 0))
#define OK checkCudaErrors

__constant__ int factors[4];
__device__ int counter = 5;
__managed__ int tally = 10;

__global__ void sum(const int *in, int *total, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, value = i < n ? in[i] : 0;
    for (int offset = 16; offset > 0; offset /= 2) value += __shfl_down(value, offset);
    if (threadIdx.x % 32 == 0) atomicAdd(total, value);
}
__global__ void use_symbols(int k) { counter += factors[k], ++tally; }
__global__ void say(int value) { printf("card %d\n", value); }
__global__ void double_rows(char *rows, size_t pitch) {
    ((int *)(rows + blockIdx.x * pitch))[threadIdx.x] *= 2;
}
__global__ void neighbour(int *slots, int *out) {
    slots[blockIdx.x] = blockIdx.x;
    cooperative_groups::this_grid().sync();
    out[blockIdx.x] = slots[(blockIdx.x + 1) % gridDim.x];
}
struct List {
    int *values, *total;
};
__global__ void follow(const List *list) { *list->total = list->values[3]; }

int no_return_value() { fflush(stdout); }

void managed() {
    const int n = 1 << 19;
    int *in, *total;
    OK(cudaMallocManaged(&in, n * sizeof(int)));
    OK(cudaMallocManaged(&total, sizeof(int)));
    std::fill(in, in + n, 1);
    OK(cudaMemPrefetchAsync(in, n * sizeof(int), 0));
    for (int turn = 0; turn < 12; ++turn) {
        if (turn == 6) in[n / 2] = 8;
        *total = 0;
        sum<<<n / 256, 256>>>(in, total, n);
        OK(cudaDeviceSynchronize());
        CHECK(*total == n + 7 * (turn >= 6));
    }
    List *list;
    OK(cudaMallocManaged(&list, sizeof(List)));
    *list = {in, total};
    follow<<<1, 1>>>(list);
    OK(cudaDeviceSynchronize());
    CHECK(*total == 1);
    for (int k = 0; k < 200; ++k) OK(cudaFree(total)), OK(cudaMallocManaged(&total, 4));
}

void streams() {
    int *host, *mapped, *in, *total, calls = 0;
    cudaStream_t stream;
    cudaEvent_t start, stop;
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&stop));
    OK(cudaHostAlloc(&host, 101 * sizeof(int), cudaHostAllocMapped));
    for (int i = 0; i < 100; ++i) host[i] = i;
    OK(cudaMallocAsync(&in, 100 * sizeof(int), stream));
    HANDLE_ERROR(cudaMalloc(&total, sizeof(int)));
    OK(cudaEventRecord(start, stream));
    OK(cudaMemcpyAsync(in, host, 100 * sizeof(int), cudaMemcpyHostToDevice, stream));
    OK(cudaMemsetAsync(total, 0, sizeof(int), stream));
    sum<<<1, 128, 0, stream>>>(in, total, 100);
    OK(cudaHostGetDevicePointer(&mapped, host, 0));
    sum<<<1, 128, 0, stream>>>(mapped, total, 100);
    OK(cudaMemcpyAsync(host + 100, total, sizeof(int), cudaMemcpyDefault, stream));
    OK(cudaLaunchHostFunc(stream, [](void *calls) { ++*(int *)calls; }, &calls));
    OK(cudaEventRecord(stop, stream));
    OK(cudaStreamSynchronize(stream));
    float ms;
    OK(cudaEventElapsedTime(&ms, start, stop));
    CHECK(host[100] == 9900 && calls == 1 && 0 < ms && ms < 1);
    cudaPointerAttributes about;
    OK(cudaPointerGetAttributes(&about, in + 1));
    CHECK(about.type == cudaMemoryTypeDevice && about.devicePointer == in + 1);
    OK(cudaFreeAsync(in, stream)), OK(cudaFreeHost(host)), OK(cudaStreamDestroy(stream));
}

void pitched() {
    int table[3][5], back[3][6] = {};
    for (int i = 0; i < 15; ++i) table[i / 5][i % 5] = i;
    char *rows;
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, sizeof table[0], 3));
    OK(cudaMemcpy2D(rows, pitch, table, 20, 20, 3, cudaMemcpyHostToDevice));
    double_rows<<<3, 5>>>(rows, pitch);
    OK(cudaMemcpy2D(back, 24, rows, pitch, 20, 3, cudaMemcpyDeviceToHost));
    CHECK(pitch > 20 && back[2][4] == 28 && back[1][5] == 0);
}

void symbols() {
    int seven = 7, back, *address;
    OK(cudaMemcpyToSymbol(factors, &seven, sizeof(int), 2 * sizeof(int)));
    tally += 10;
    use_symbols<<<1, 1>>>(2);
    OK(cudaMemcpyFromSymbol(&back, counter, sizeof(int)));
    CHECK(back == 12 && tally == 21);
    OK(cudaGetSymbolAddress((void **)&address, counter));
    sum<<<1, 32>>>(address, &tally, 1);
    OK(cudaThreadSynchronize());
    CHECK(tally == 33);
}

void properties() {
    struct cudaDeviceProp card;
    OK(cudaGetDeviceProperties(&card, findCudaDevice(0, NULL)));
    CHECK(strstr(card.name, "T4") && card.multiProcessorCount == 40 && card.clockRate > 500000);
    int blocks, grid, block, threads = 0;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, sum, 256, 0));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, sum));
    CHECK(blocks == 4 && block == 1024 && grid == 40);
#pragma omp parallel num_threads(3) reduction(+ : threads)
    threads += cudaSetDevice(0) == cudaSuccess;
    CHECK(threads == 3 && omp_get_wtime() > 0);
    OK(cudaProfilerStart());
    no_return_value();
}

void errors() {
    void *huge;
    CHECK(cudaMalloc(&huge, 1ull << 50) == cudaErrorMemoryAllocation);
    CHECK(cudaPeekAtLastError() == cudaErrorMemoryAllocation);
    cudaError_t error = cudaGetLastError();
    CHECK(!strcmp(cudaGetErrorName(error), "cudaErrorMemoryAllocation"));
    CHECK(!strcmp(cudaGetErrorString(error), "out of memory"));
    CHECK(cudaGetLastError() == cudaSuccess && cudaFree(0) == cudaSuccess);
    CHECK(cudaSetDevice(1) == cudaErrorInvalidDevice);
}

void cooperative() {
    int *slots, *out, back[4];
    OK(cudaMalloc(&slots, sizeof back)), OK(cudaMalloc(&out, sizeof back));
    void *arguments[] = {&slots, &out};
    OK(cudaLaunchCooperativeKernel((void *)neighbour, 4, 1, arguments));
    OK(cudaMemcpy(back, out, sizeof back, cudaMemcpyDeviceToHost));
    CHECK(back[0] == 1 && back[3] == 0);
}

void printing() {
    int value;
    CHECK(scanf("%d", &value) == 1);
    say<<<1, 1>>>(value);
    puts("before the wait");
    OK(cudaDeviceSynchronize());
}

void blas() {
    cublasHandle_t handle;
    puts("so far");
    cublasCreate(&handle);
}

int main(int, char **argv) {
#define PART(name) if (!strcmp(argv[1], #name)) name(), puts("done");
    PART(managed) PART(streams) PART(pitched) PART(symbols) PART(properties) PART(errors)
    PART(cooperative) PART(printing) PART(blas)
}
