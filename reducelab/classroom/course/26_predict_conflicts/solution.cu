// prediction: bank_conflicts = 3 * 256 / 32

__global__ void reduce(const int* in, int* out, int n) {
    __shared__ int tile[4 * 256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;

    tile[4 * t] = i < n ? in[i] : INT_MIN;
    __syncthreads();  // the tile is full before anyone reads it

    if (t == 0) {
        int most = INT_MIN;
        for (int k = 0; k < blockDim.x; ++k) most = max(most, tile[4 * k]);
        out[blockIdx.x] = most;
    }
}
