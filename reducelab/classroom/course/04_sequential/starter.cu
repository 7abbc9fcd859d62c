__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = 1; s < 4; s *= 2) {
        int slot = 2 * s * t;
        if (slot < blockDim.x) tile[slot] += tile[slot + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) {
        float total = 0.0f;
        for (int k = 0; k < blockDim.x; k += 4) total += tile[k];
        out[blockIdx.x] = total;
    }
}
