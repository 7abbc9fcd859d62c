// The first kernel that everyone writes.
// reducelab: block=1 grid=1
extern "C" __global__ void reduce(const float* in, float* out, unsigned n) {
    float sum = 0;
    for (unsigned i = 0; i < n; i++) sum += in[i];
    out[0] = sum;
}
