#include "helpers.cuh"

// reducelab: computes="y = sum(a[rows, cols] * x[cols], axis=1)" grid="(rows + 3) / 4" block=32,4
__global__ void matvec(int rows, int cols, const float* a, const float* x, float* y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    if (row >= rows) return;
    float sum = 0;
    for (int c = threadIdx.x; c < cols; c += 32) sum += a[row * cols + c] * x[c];
    for (int d = 16; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x == 0) y[row] = sum;
}

// reducelab: computes="out = sum(in[M, N], axis=0)" grid="ceil(N / 64)" block=64
__global__ void column_sums(const double* in, double* out, int M, int N) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (col >= N) return;
    double sum = 0;
    for (int r = 0; r < M; ++r) sum += in[r * N + col];
    out[col] = sum;
}

// reducelab: computes="y = sum(x[b, r, c], axis=1)" grid="cdiv(c, 16), cdiv(r, 8), b" block=16,8
__global__ void middle_axis(const int* x, int* y, int b, int r, int c) {
    int col = blockIdx.x * 16 + threadIdx.x, row = blockIdx.y * 8 + threadIdx.y;
    if (col < c && row < r) atomicAdd(&y[blockIdx.z * c + col], x[(blockIdx.z * r + row) * c + col]);
}

struct Matrix { const float* data; int rows, cols; };
struct Best { float value; int index; };

// reducelab: computes="value, index = max(m[rows, cols], axis=1), argmax(m, axis=1)" grid="(rows + 63) / 64" block=64
__global__ void best_of_rows(Matrix m, Best* best) {
    int row = blockIdx.x * 64 + threadIdx.x;
    if (row >= m.rows) return;
    Best mine{m.data[row * m.cols], 0};
    for (int c = 1; c < m.cols; ++c)
        if (m.data[row * m.cols + c] > mine.value) mine = {m.data[row * m.cols + c], c};
    best[row] = mine;
}

// reducelab: computes="y = max(x[rows, cols], axis=1)" grid=rows block=128 shared="4 * threads"
__global__ void row_max(float* y, const float* x, int cols) {
    extern __shared__ float tile[];
    int t = threadIdx.x;
    float top = -FLT_MAX;
    for (int c = t; c < cols; c += blockDim.x) top = fmaxf(top, x[blockIdx.x * cols + c]);
    tile[t] = top;
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        __syncthreads();
        if (t < s) tile[t] = fmaxf(tile[t], tile[t + s]);
    }
    if (t == 0) y[blockIdx.x] = tile[0];
}
