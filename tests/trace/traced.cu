// Kernels as students write them, for the tests of tracing.

__global__ void butterfly(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = i < n ? in[i] : 0;
    #pragma unroll 1
    for (int gap = 16; gap > 0; gap /= 2) x += __shfl_xor_sync(0xffffffff, x, gap);
    if (threadIdx.x % 32 == 0) atomicAdd(out, x);
}

__global__ void atomics(const int* in, int* out, int n) {
    __shared__ int total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&total, in[i]);
    __syncthreads();
    if (threadIdx.x == 0) out[blockIdx.x] = total;
}

__global__ void in_place(float* in, float* out, int n) {
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    for (int s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0 && i + s < n) in[i] += in[i + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = in[i];
}

__global__ void serial(const double* in, double* out, int n) {
    if (threadIdx.x > 0) return;
    double total = 0;
    for (int i = blockIdx.x * blockDim.x; i < min(n, (blockIdx.x + 1) * blockDim.x); ++i)
        total += in[i];
    out[blockIdx.x] = total;
}

__noinline__ __device__ float add(float a, float b) { return a + b; }

__global__ void chunks(const float* in, float* out, int n) {
    extern __shared__ float sums[];
    int t = threadIdx.x, start = (blockIdx.x * blockDim.x + t) * 4;
    float total = 0;
    for (int k = 0; k < 4; ++k)
        if (start + k < n) total = add(total, in[start + k]);
    sums[t] = total;
    __syncthreads();
    if (t == 0) {
        for (int k = 1; k < blockDim.x; ++k) total += sums[k];
        out[blockIdx.x] = total;
    }
}

__global__ void needs_128(const float* in, float* out, int n) {
    __shared__ float tile[128];
    int t = threadIdx.x, i = blockIdx.x * 128 + t;
    tile[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int s = 64; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}

__global__ void lockstep(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 32; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();
    }
    volatile float* v = tile;
    if (t < 32)
        for (int s = 32; s > 0; s /= 2) v[t] += v[t + s];
    if (t == 0) out[blockIdx.x] = tile[0];
}

__global__ void lost_updates(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[0] += in[i];
}

__global__ void overruns(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    int t = threadIdx.x;
    tile[t] = in[blockIdx.x * blockDim.x + t + 1];
    __syncthreads();
    out[blockIdx.x + t] = tile[t] + tile[t + 1];
}

__global__ void hangs(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    int t = threadIdx.x;
    tile[t] = in[t];
    for (int s = blockDim.x / 2; s >= 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}

__global__ void does_nothing(const float* in, float* out, int n) {}

__global__ void one_block(const float* in, float* out, int n) {
    double total = 0;
    for (int i = 0; i < n; ++i) total += in[i];
    if (threadIdx.x == 0) out[0] = total;
}

__global__ void unguarded(const float* in, float* out, int n) {
    atomicAdd(out, in[blockIdx.x * blockDim.x + threadIdx.x]);
}

__global__ void votes(const int* in, int* out, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned present = __ballot_sync(0xffffffff, i < n);
    if (i >= n) return;
    int total = in[i];
    for (int gap = 16; gap > 0; gap /= 2) {
        int other = __shfl_down_sync(present, total, gap);
        if (i % 32 + gap < __popc(present)) total += other;
    }
    if (i % 32 == 0) atomicAdd(out, total);
}

__global__ void larger_stays(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : -INFINITY;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s && tile[t + s] > tile[t]) tile[t] = tile[t + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}

__global__ void larger_of_half(const float* in, float* out, int n) {
    extern __shared__ float tile[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : -INFINITY;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 1; s /= 2) {
        if (t < s && tile[t + s] > tile[t]) tile[t] = tile[t + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = tile[0];
}

__global__ void tree_of_indices(const float* in, float* out, int n) {
    __shared__ float tile[1024];
    __shared__ int best[1024];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : -INFINITY;
    best[t] = t;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (t < s && tile[best[t + s]] > tile[best[t]]) best[t] = best[t + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = tile[best[0]];
}

__global__ void larger_in_place(float* in, float* out, int n) {
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    for (int s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0 && i + s < n && in[i + s] > in[i]) in[i] = in[i + s];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = in[i];
}
