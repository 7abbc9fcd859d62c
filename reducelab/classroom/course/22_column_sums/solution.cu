__global__ void column_sums(const float* a, float* sums, int rows, int cols) {
    __shared__ float tile[8][32];
    int x = threadIdx.x, y = threadIdx.y;
    int col = blockIdx.x * 32 + x;

    float mine = 0.0f;
    if (col < cols) {
        for (int row = y; row < rows; row += 8) mine += a[row * cols + col];
    }
    tile[y][x] = mine;
    __syncthreads();  // every warp's partial sums are stored before the first warp reads them

    if (y == 0 && col < cols) {
        for (int k = 1; k < 8; ++k) mine += tile[k][x];
        sums[col] = mine;
    }
}
