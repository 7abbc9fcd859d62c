__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = 1; s < 8; s *= 2) {
        if (t % (2 * s) == 0) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) {
        float total = 0.0f;
        for (int k = 0; k < blockDim.x; k += 8) total += tile[k];
        out[blockIdx.x] = total;
    }
}
