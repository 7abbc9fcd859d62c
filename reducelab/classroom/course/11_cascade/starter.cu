__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[2 * 256];
    int t = threadIdx.x;

    int i = blockIdx.x * (2 * blockDim.x) + t;
    tile[t] = i < n ? in[i] : 0.0f;
    tile[t + blockDim.x] = i + blockDim.x < n ? in[i + blockDim.x] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x; s > 0; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
