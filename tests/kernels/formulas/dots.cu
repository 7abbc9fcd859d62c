#include "helpers.cuh"

// reducelab: computes="sum(a * b)" block=64
__global__ void dot_partials(const float* a, const float* b, float* partials, int N) {
    __shared__ float tile[64];
    int t = threadIdx.x, i = blockIdx.x * 64 + t;
    tile[t] = i < N ? a[i] * b[i] : 0;
    for (int s = 32; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] += tile[t + s];
    }
    if (t == 0) partials[blockIdx.x] = tile[0];
}

// reducelab: computes="result = sum(alpha * x[n] * y[n])" grid="min((n + 255) / 256, 12)" block=256 alpha=2
__global__ void dot_total(size_t n, float alpha, float* result, const float* x, const float* y) {
    float sum = 0;
    for (size_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) sum += x[i] * y[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) atomicAdd(result, alpha * sum);
}

// reducelab: computes="out = sum(a * b)" block=64
__global__ void dot_vectors(const float4* a, const float4* b, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float4 p = a[i], q = b[i];
    atomicAdd(out, p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w);
}

// reducelab: computes="out = sum(a * b)" block=32 per_thread=2
__global__ void dot_no_size(const int* a, const int* b, long long* out) {
    int i = blockIdx.x * 64 + threadIdx.x;
    long long sum = 1LL * a[i] * b[i] + 1LL * a[i + 32] * b[i + 32];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x == 0) out[blockIdx.x] = sum;
}

// reducelab: computes="out = sqrt(sum(x * x))" grid=6 block=64 partials=blocks ticket=1
__global__ void norm_last_block(const float* x, float* partials, unsigned* ticket, float* out, int n) {
    float sum = 0;
    for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64) sum += x[i] * x[i];
    sum = block_sum(sum);
    if (threadIdx.x != 0) return;
    partials[blockIdx.x] = sum;
    __threadfence();
    if (atomicAdd(ticket, 1) != gridDim.x - 1) return;
    __threadfence();
    sum = 0;
    for (int b = 0; b < gridDim.x; ++b) sum += partials[b];
    *out = sqrtf(sum);
}

// reducelab: computes="lo, hi = min(x), max(x)" block=32
__global__ void both_extremes(const float* x, int n, float* lo, float* hi) {
    float v = x[min((int)(blockIdx.x * 32 + threadIdx.x), n - 1)];
    float least = -warp_max(-v), most = warp_max(v);
    if (threadIdx.x == 0) lo[blockIdx.x] = least, hi[blockIdx.x] = most;
}

// reducelab: computes="x = sum(x)" grid=1 block=64
__global__ void in_place(float* x, int n) {
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += 64) sum += x[i];
    sum = block_sum(sum);
    if (threadIdx.x == 0) x[0] = sum;
}

// reducelab: op=sum block=32
__global__ void output_first(float* out, int count, const float* in) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float sum = warp_sum(i < count ? in[i] : 0);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}

// reducelab: computes="index = argmax(x)" grid=1 block=64
__global__ void argmax(const float* x, int* index, int n) {
    __shared__ float values[64];
    __shared__ int places[64];
    int t = threadIdx.x, place = n;
    float best = -INFINITY;
    for (int i = t; i < n; i += 64)
        if (x[i] > best) best = x[i], place = i;
    values[t] = best, places[t] = place;
    for (int s = 32; s > 0; s /= 2) {
        __syncthreads();
        if (t >= s) continue;
        bool tie = values[t + s] == values[t] && places[t + s] < places[t];
        if (values[t + s] > values[t] || tie) values[t] = values[t + s], places[t] = places[t + s];
    }
    if (t == 0) *index = places[0];
}
