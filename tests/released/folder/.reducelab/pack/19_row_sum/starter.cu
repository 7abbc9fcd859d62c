constexpr int FACTOR = 32;  // threads that share a row
constexpr int ROWS = 4;     // rows in a block

__global__ void reduce(const float* in, float* out, int rows, int columns) {
    int j = threadIdx.x % FACTOR;
    int row = blockIdx.x * ROWS + threadIdx.x / FACTOR;

    float mine = 0.0f;
    if (row < rows) {
        for (int k = j; k < columns; k += FACTOR) mine += in[row * columns + k];
    }

    for (int gap = FACTOR / 2; gap > 0; gap /= 2) mine += __shfl_down_sync(0xffffffff, mine, gap);

    out[row] = mine;
}
