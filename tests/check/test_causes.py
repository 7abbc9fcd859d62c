"""What the judge says of a fault must be true, and a lookalike with no fault must pass."""

import pytest

from reducelab.check.checker import check
from reducelab.compiler.cpp.source import source_from_text
from tests.stages.running import passing, simulator

WARP_SUM = """__device__ float warp_sum(float v) {
    for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
    return v;
}
"""
SUM = (
    WARP_SUM
    + """// reducelab: block=32 grid=2 output=total
__global__ void reduce(const float* in, float* out, int n) {
    float mine = 0;
    for (int i = blockIdx.x * 32 + threadIdx.x; i < n; i += 64) {
        float value = in[i]; mine += value;
    }
    mine = warp_sum(mine);
    if (threadIdx.x == 0) atomicAdd(out, mine);
}"""
)
MIN_BY_BITS = """// reducelab: op=min block=32 output=total
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    if (i >= n) return;
    if (signbit(in[i])) atomicMax((unsigned*)out, __float_as_uint(in[i]));
    else atomicMin((int*)out, __float_as_int(in[i]));
}"""
MIN = """// reducelab: op=min block=32
__global__ void reduce(const float* in, float* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float least = i < n ? in[i] : INFINITY;
    for (int d = 16; d; d /= 2) {
        float other = __shfl_down_sync(~0u, least, d);
        if (other < least) least = other;
    }
    if (threadIdx.x == 0) out[blockIdx.x] = least;
}"""
KEPT_MAX = """// reducelab: op=max block=32 output=total
__device__ unsigned best, tickets;
__global__ void reduce(const unsigned* in, unsigned* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) atomicMax(&best, in[i]);
    __threadfence();
    __syncthreads();
    if (threadIdx.x || atomicInc(&tickets, gridDim.x - 1) != gridDim.x - 1) return;
    *out = atomicExch(&best, 0);
}"""
COLUMN_MEANS = """// reducelab: computes="y = mean(x[M, N], axis=0)" grid="cdiv(N, 32)" block=32
__global__ void means(float* y, const float* x, int M, int N) {
    int c = blockIdx.x * 32 + threadIdx.x;
    if (c >= N) return;
    float sum = 0;
    for (int r = 0; r < M; ++r) sum += x[r * N + c];
    y[c] = sum / M;
}"""
LONG_RMS = (
    WARP_SUM
    + """// reducelab: computes="y = sqrt(mean(x[R, C] * x, axis=1))" grid=R block=32
__global__ void rms(const float* x, float* y, int C) {
    float sum = 0;
    for (int c = threadIdx.x; c < C; c += 32) sum += x[blockIdx.x * C + c] * x[blockIdx.x * C + c];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[blockIdx.x] = sqrtf(sum / C);
}"""
)
VARIABLES = (
    WARP_SUM
    + """__device__ double total;
__constant__ float weights[2048];
// reducelab: computes="total = sum(x * weights)" block=32
__global__ void dot(const float* x, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float sum = warp_sum(i < n ? x[i] * weights[i] : 0);
    if (threadIdx.x == 0) atomicAdd(&total, sum);
}"""
)
INDEX_FIRST = """struct Pair { int index; float value; };
// reducelab: op=argmax block=32
__global__ void reduce(const float* x, Pair* out, int n) {
    int at = blockIdx.x * 32 + threadIdx.x;
    float best = at < n ? x[at] : -INFINITY;
    for (int d = 16; d; d /= 2) {
        float other = __shfl_down_sync(~0u, best, d);
        int its = __shfl_down_sync(~0u, at, d);
        if (other > best || (other == best && its < at)) best = other, at = its;
    }
    if (threadIdx.x == 0) out[blockIdx.x] = {at, best};
}"""
TWO_ARRAYS = INDEX_FIRST.replace("Pair* out", "int* places, float* values").replace(
    "out[blockIdx.x] = {at, best}", "places[blockIdx.x] = at, values[blockIdx.x] = best"
)
VECTORS = (
    WARP_SUM
    + """// reducelab: block=32 per_thread=4 output=total
__global__ void reduce(const float4* in, float* out, int n) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float sum = warp_sum(i < n / 4 ? in[i].x + in[i].y + in[i].z + in[i].w : 0);
    if (threadIdx.x == 0) atomicAdd(out, sum);
}"""
)
HALF_PARTIALS = "#include <cuda_fp16.h>\n" + SUM.replace("(out, mine)", "(out, (__half)mine)")


def source(text):
    return source_from_text(text, "mine.cu")


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        (SUM, "mine += value", "mine = value", "discarded"),
        (SUM, "mine += value", "if (value == 0) break; mine += value", "values"),
        (SUM, "(out, mine)", "(out, mine / 32)", "scaled"),
        (MIN_BY_BITS, "signbit(in[i])", "in[i] < 0", "negative zero"),
        (MIN, "other < least", "other != 0 && other < least", "values"),
        (MIN, "other < least", "other < least - 1e-5f", "values"),
        (SUM, "atomicAdd(out, mine)", "atomicExch(out, mine)", "exchanged"),
        (VECTORS, "blockIdx.x * 32 + threadIdx.x", "blockIdx.x * 32 + threadIdx.x / 2", "repeated"),
        (KEPT_MAX, "atomicExch", "atomicMax", "state"),
        (COLUMN_MEANS, "sum / M", "sum / N", "scaled"),
        (LONG_RMS, "sum += x", "if (c != 9001) sum += x", "unread"),
        (VARIABLES, "i < n ?", "i < n - 1 ?", "unread"),
        (INDEX_FIRST, "its < at", "its > at", "ties"),
        (TWO_ARRAYS, "its < at", "its > at", "ties"),
        (VECTORS, " + in[i].w", "", "lost"),
        (HALF_PARTIALS, "mine += value", "mine += i == 40 ? 0 : value", "lost"),
    ],
    ids=lambda each: "" if "\n" in each else each,
)
def test_one_edit_makes_a_fault_whose_cause_and_line_are_told(text, old, new, cause):
    assert check(source(text)).findings == ()
    (finding,) = check(source(text.replace(old, new))).findings
    assert finding.details["cause"] == cause
    assert text.count("\n", 0, text.index(old)) + 1 in finding.lines


def test_a_trusted_active_mask_is_told_to_vote():
    parts = """if (mine < 0) atomicAdd(out, mine), mine = 0;
    unsigned mask = __activemask();
    float own = mine;
    for (int k = 1; k < 32; ++k) if (mask >> k & 1) mine += __shfl_sync(mask, own, k);"""
    (finding,) = check(source(SUM.replace("mine = warp_sum(mine);", parts))).findings
    assert "__ballot_sync" in finding.fix


def test_a_retry_loop_that_compares_floats_is_told_of_nan():
    retries = """{
        float seen = atomicAdd(out, 0.f), assumed;
        do {
            int old = __float_as_int(assumed = seen);
            seen = __int_as_float(atomicCAS((int*)out, old, __float_as_int(assumed + mine)));
        } while (seen != assumed);
    }"""
    (finding,) = check(source(SUM.replace("atomicAdd(out, mine);", retries))).findings
    assert finding.kind == "hang"
    assert finding.message.endswith("when an element is NaN")
    assert "bits" in finding.fix


def test_sizes_that_a_variable_cannot_hold_are_left_out():
    verdict = check(source(VARIABLES))
    assert verdict.largest_n <= 2048
    assert any("weights holds 2,048" in note for note in verdict.notes)


@pytest.mark.parametrize("text", [VARIABLES, INDEX_FIRST, HALF_PARTIALS], ids=["a", "b", "c"])
def test_they_are_timed_too(text):
    assert passing(simulator(), source(text), n=2000).time_us
