__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * (2 * blockDim.x) + t;
    float mine = i < n ? in[i] : 0.0f;
    if (i + blockDim.x < n) mine += in[i + blockDim.x];
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x / 2; s > 32; s /= 2) {
        if (t >= s) return;
 tile[t] += tile[t + s];
 __syncthreads();
    }

    if (t < 32) {
        for (int s = 32; s > 0; s /= 2) {
            if (t < s) tile[t] += tile[t + s];
            __syncwarp();  // this level is written before the next one reads it
        }
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
