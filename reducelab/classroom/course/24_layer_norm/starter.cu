__global__ void layer_norm(const float* x, const float* gain, const float* bias, float* y,
                           int rows, int cols, float eps) {
    x += blockIdx.x * cols;
    y += blockIdx.x * cols;

    __shared__ float mean, scale;
    if (threadIdx.x == 0) {
        float total = 0.0f, squares = 0.0f;
        for (int c = 0; c < cols; ++c) total += x[c];
        float centre = total / cols;
        for (int c = 0; c < cols; ++c) squares += (x[c] - centre) * (x[c] - centre);
        mean = centre;
        scale = rsqrtf(squares / cols + eps);
    }
    __syncthreads();  // both are stored before anyone reads them

    for (int c = threadIdx.x; c < cols; c += blockDim.x) {
        y[c] = (x[c] - mean) * scale * gain[c] + bias[c];
    }
}
