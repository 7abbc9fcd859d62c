__global__ void column_sums(const float* a, float* sums, int rows, int cols) {
    // Each of the block's 8 warps takes whole columns, and its lanes take the rows in turn.
    for (int c = threadIdx.y; c < 32; c += 8) {
        int col = blockIdx.x * 32 + c;
        if (col >= cols) return;

        float mine = 0.0f;
        for (int row = threadIdx.x; row < rows; row += 32) mine += a[row * cols + col];
        for (int gap = 16; gap > 0; gap /= 2) mine += __shfl_down_sync(0xffffffff, mine, gap);
        if (threadIdx.x == 0) sums[col] = mine;
    }
}
