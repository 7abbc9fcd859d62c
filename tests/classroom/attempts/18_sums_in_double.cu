constexpr int BLOCK = 256;

struct Moments {
    int count;
    float mean;
    float m2;  // the sum of squared distances from the mean: the variance is m2 / count
};

struct Sums {
    double plain;
    double squares;
};

__device__ Sums combine(Sums a, Sums b) {
    return {a.plain + b.plain, a.squares + b.squares};
}

__global__ void reduce(const float* in, Moments* out, int n) {
    __shared__ Sums tile[BLOCK];
    int t = threadIdx.x;

    Sums mine = {0.0f, 0.0f};
    for (int i = t; i < n; i += BLOCK) mine = combine(mine, {in[i], (double)in[i] * in[i]});
    tile[t] = mine;
    __syncthreads();  // the tile is full before anyone reads it

    for (int s = BLOCK / 2; s > 0; s /= 2) {
        if (t < s) tile[t] = combine(tile[t], tile[t + s]);
        __syncthreads();  // this level is written before the next one reads it
    }

    if (t == 0) {
        double mean = tile[0].plain / n;
        out[0] = {n, (float)mean, (float)(tile[0].squares - n * mean * mean)};
    }
}
