__global__ void reduce(const float* in, float* out, int n) {
    __shared__ float tile[256];
    int t = threadIdx.x;

    int i = blockIdx.x * (2 * blockDim.x) + t;
    float mine = i < n ? in[i] : 0.0f;
    if (i + blockDim.x < n) mine += in[i + blockDim.x];
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = blockDim.x / 2; s > 32; s /= 2) {
        if (t < s) tile[t] += tile[t + s];
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t < 32) {
        volatile float* slots = tile;
        slots[t] += slots[t + 32];
        __syncwarp();
        slots[t] += slots[t + 16];
        __syncwarp();
        slots[t] += slots[t + 8];
        __syncwarp();
        slots[t] += slots[t + 4];
        __syncwarp();
        slots[t] += slots[t + 2];
        __syncwarp();
        slots[t] += slots[t + 1];
    }

    if (t == 0) out[blockIdx.x] = tile[0];
}
