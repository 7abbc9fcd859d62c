#include "helpers.cuh"

// reducelab: computes="e = exp(x[rows, cols] - max(x, axis=1)); y = e / sum(e, axis=1)" grid=rows block=32
__global__ void softmax(float* y, const float* x, int rows, int cols) {
    x += blockIdx.x * cols, y += blockIdx.x * cols;
    float top = -INFINITY;
    float sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) top = fmaxf(top, x[c]);
    for (int d = 16; d; d /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    for (int c = threadIdx.x; c < cols; c += 32) sum += __expf(x[c] - top);
    sum = warp_sum(sum);
    for (int c = threadIdx.x; c < cols; c += 32) y[c] = __expf(x[c] - top) / sum;
}

// reducelab: computes="e = exp(x[rows, cols] - max(x, axis=1)); x = e / sum(e, axis=1)" grid="(rows + 31) / 32" block=32
__global__ void online_softmax_in_place(half* x, int rows, int cols) {
    int row = blockIdx.x * 32 + threadIdx.x;
    if (row >= rows) return;
    x += row * cols;
    float top = -FLT_MAX, sum = 0;
    for (int c = 0; c < cols; ++c) {
        float v = x[c], higher = fmaxf(top, v);
        sum = sum * expf(top - higher) + expf(v - higher), top = higher;
    }
    for (int c = 0; c < cols; ++c) x[c] = expf(float(x[c]) - top) / sum;
}

// reducelab: computes="m = mean(x[N, C], axis=1); out = (x - m) / sqrt(var(x, axis=1) + eps) * w[C] + b[C]" grid=N block=128 eps=1e-5
__global__ void layer_norm(float* out, float* m, const float* x, const float* w, const float* b, int N, int C, float eps) {
    x += blockIdx.x * C, out += blockIdx.x * C;
    float sum = 0, squares = 0;
    for (int c = threadIdx.x; c < C; c += blockDim.x) sum += x[c];
    float mean = block_sum(sum) / C;
    for (int c = threadIdx.x; c < C; c += blockDim.x) squares += (x[c] - mean) * (x[c] - mean);
    float scale = rsqrtf(block_sum(squares) / C + eps);
    if (threadIdx.x == 0) m[blockIdx.x] = mean;
    for (int c = threadIdx.x; c < C; c += blockDim.x) out[c] = (x[c] - mean) * scale * w[c] + b[c];
}

// reducelab: computes="y = (x[rows, 256] - mean(x, axis=1)) / sqrt(var(x, axis=1) + 1e-5)" grid=rows block=256
__global__ void one_pass_layer_norm(const float* x, float* y) {
    float v = x[blockIdx.x * 256 + threadIdx.x];
    float mean = block_sum(v) / 256, variance = fmaxf(block_sum(v * v) / 256 - mean * mean, 0);
    y[blockIdx.x * 256 + threadIdx.x] = (v - mean) * rsqrtf(variance + 1e-5f);
}

// reducelab: computes="y = x[rows, cols] / sqrt(mean(x * x, axis=1) + eps) * g[cols]" grid=rows block=64 multiple_of=1,4
__global__ void rms_norm(const float* x, const float* g, float* y, float eps, int cols) {
    const float4* row = (const float4*)(x + blockIdx.x * cols);
    float squares = 0;
    for (int c = threadIdx.x; c < cols / 4; c += 64) {
        float4 v = row[c];
        squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    }
    float scale = 1 / sqrtf(block_sum(squares) / cols + eps);
    for (int c = threadIdx.x; c < cols; c += 64) y[blockIdx.x * cols + c] = x[blockIdx.x * cols + c] * scale * g[c];
}
