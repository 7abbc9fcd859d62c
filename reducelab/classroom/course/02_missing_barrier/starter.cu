// It passed its author's tests.
__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? in[i] : 0.0f;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = 1; s < blockDim.x; s *= 2) {
        if (t % (2 * s) == 0) tile[t] += tile[t + s];
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
