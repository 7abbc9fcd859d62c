// prediction: global_load_requests = 4 * 256 / 32
// prediction: global_load_sectors = 16 * 4 * 256 / 32

__global__ void reduce(const int* in, int* out, int n) {
    __shared__ int most;
    int first = 4 * (blockIdx.x * blockDim.x + threadIdx.x);

    if (threadIdx.x == 0) most = INT_MIN;
    __syncthreads();  // it is set before any atomic
    for (int i = first; i < min(first + 4, n); ++i) atomicMax(&most, in[i]);
    __syncthreads();  // every atomic is done before it is read

    if (threadIdx.x == 0) out[blockIdx.x] = most;
}
