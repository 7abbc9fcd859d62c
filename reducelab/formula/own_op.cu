// A reader's own op, one function at a time, so that the host can test its laws and fold with it.
#include "reduction.cuh"

extern "C" __global__ void apply_identity(Acc* out) { *out = identity(); }

extern "C" __global__ void apply_map(Acc* out, Index n, const In* x) {
    Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = map(x[i]);
}

extern "C" __global__ void apply_combine(Acc* out, Index n, const Acc* a, const Acc* b) {
    Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = combine(a[i], b[i]);
}

using Answer = decltype(Op::finish(identity()));

extern "C" __global__ void apply_finish(Answer* out, Index n, const Acc* a) {
    Index i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = Op::finish(a[i]);
}
