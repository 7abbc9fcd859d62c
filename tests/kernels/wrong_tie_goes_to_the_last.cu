// Of equal values, the first must win.
// reducelab: op=argmax block=1 grid=1
struct Best { float value; int index; };
__global__ void reduce(const float* in, Best* out, short n) {
    Best best = {-INFINITY, 0};
    for (int i = 0; i < n; ++i)
        if (in[i] >= best.value) best = {in[i], i};  // expect: wrong-result
    *out = best;
}
