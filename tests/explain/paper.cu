// The paper's kernels in another hand, with the same two repairs as the stages.
#define GUARDED(i) ((i) < n ? g_idata[i] : 0)

__global__ void masked(int* g_idata, int* g_odata, unsigned n) {
    extern __shared__ int sdata[];
    unsigned tid = threadIdx.x;
    sdata[tid] = GUARDED(blockIdx.x * blockDim.x + tid);
    for (unsigned s = 1; s < blockDim.x; s <<= 1) {
        __syncthreads();
        if ((tid & (2 * s - 1)) == 0) {
            sdata[tid] += sdata[tid + s];
        }
    }
    if (tid == 0) g_odata[blockIdx.x] = sdata[0];
}

__global__ void indexed(int* g_idata, int* g_odata, unsigned n) {
    extern __shared__ int sdata[];
    unsigned tid = threadIdx.x;
    sdata[tid] = GUARDED(blockIdx.x * blockDim.x + tid);
    for (unsigned s = 1; s < blockDim.x; s <<= 1) {
        __syncthreads();
        int index = 2 * s * tid;
        if (index < blockDim.x) sdata[index] += sdata[index + s];
    }
    if (tid == 0) g_odata[blockIdx.x] = sdata[0];
}

template <int LOADS> __global__ void halving(int* g_idata, int* g_odata, unsigned n) {
    extern __shared__ int sdata[];
    unsigned tid = threadIdx.x, i = blockIdx.x * blockDim.x * LOADS + tid;
    sdata[tid] = GUARDED(i) + (LOADS == 2 ? GUARDED(i + blockDim.x) : 0);
    for (unsigned s = blockDim.x >> 1; s; s >>= 1) {
        __syncthreads();
        if (tid < s) sdata[tid] += sdata[tid + s];
    }
    if (tid == 0) g_odata[blockIdx.x] = sdata[0];
}

// A SIZE of 0 stands for a block size that is known only at run time.
template <unsigned SIZE> __global__ void unrolled(int* g_idata, int* g_odata, unsigned n) {
    extern __shared__ int sdata[];
    unsigned tid = threadIdx.x, size = SIZE ? SIZE : blockDim.x;
    int sum = 0;
    for (unsigned i = blockIdx.x * blockDim.x * 2 + tid; i < n; i += gridDim.x * blockDim.x * 2)
        sum += g_idata[i] + GUARDED(i + blockDim.x);
    sdata[tid] = sum;
    __syncthreads();
    for (unsigned s = size / 2; s > 32; s >>= 1) {
        if (tid < s) sdata[tid] = sum += sdata[tid + s];
        __syncthreads();
    }
    if (tid >= 32) return;
    for (unsigned s = 32; s; s >>= 1) {
        sum += sdata[tid + s];
        __syncwarp();
        sdata[tid] = sum;
        __syncwarp();
    }
    if (tid == 0) g_odata[blockIdx.x] = sum;
}

// Each thread takes a run of 16 neighbours.
__global__ void runs(int* g_idata, int* g_odata, unsigned n) {
    int sum = 0;
    for (unsigned k = 0; k < 16; ++k) sum += GUARDED((blockIdx.x * blockDim.x + threadIdx.x) * 16 + k);
    for (int gap = 16; gap; gap >>= 1) sum += __shfl_down_sync(~0u, sum, gap);
    if (threadIdx.x == 0) g_odata[blockIdx.x] = sum;
}
