"""The built-in exercises accept what they should, and nothing less."""

import pytest

from tests.classroom.samples import PACK, mark_code
from tests.classroom.synthetic import second_solution

each_exercise = pytest.mark.parametrize("exercise", PACK.exercises, ids=lambda each: each.stem)
SUMS = [
    each
    for each in PACK.exercises
    if not (each.launch.op or each.launch.computes or each.rows_per_block)
]
each_sum = pytest.mark.parametrize(
    "exercise", [each for each in SUMS if not each.keeps], ids=lambda each: each.stem
)

BY_WARPS = """
    __shared__ float total;
    if (t == 0) total = 0;
    __syncthreads();
    for (int gap = 16; gap > 0; gap /= 2) mine += __shfl_down_sync(~0u, mine, gap);
    if (t % 32 == 0) atomicAdd(&total, mine);
    __syncthreads();
    if (t == 0) finish(total);"""


def sum_kernel(exercise, body):
    """`body` sums in[start:stop], which is this block's share, and calls `finish`."""
    launch = exercise.launch
    tile = launch.block * (launch.per_thread or 1)
    share = f"(n + {launch.grid} - 1) / {launch.grid}" if launch.grid else tile
    finish = "atomicAdd(out, sum)" if launch.output == "total" else "out[blockIdx.x] = sum"
    return f"""
        #define finish(sum) {finish}
        __global__ void reduce(const float* in, float* out, int n) {{
            int t = threadIdx.x, start = blockIdx.x * ({share}), stop = min(n, start + {share});
            {body}
        }}"""


@each_exercise
def test_the_starter_fails_for_its_reason_and_both_solutions_pass(exercise, compiler):
    starter = mark_code(exercise.name, exercise.starter)
    assert exercise.starter_fails in starter.reasons
    assert starter.score(exercise) == 0
    others = [] if exercise.predict else [second_solution(exercise)]
    for code in PACK.solution(exercise), *others:
        mark = mark_code(exercise.name, code)
        assert mark.passed, mark
        assert mark.score(exercise) == exercise.points


@each_sum
def test_one_threads_loop_is_right_but_over_budget(exercise):
    body = """
        float total = 0;
        if (t > 0) return;
        #pragma unroll 16
        for (int i = start; i < stop; ++i) total += in[i];
        finish(total);"""
    mark = mark_code(exercise.name, sum_kernel(exercise, body))
    assert mark.status == "over-budget"
    assert "block_instructions" in mark.reasons


def test_the_leanest_serial_loop_is_over_budget(compiler):
    body = """
        __shared__ float4 tile[64];
        ((float*)tile)[t] = start + t < n ? in[start + t] : 0;
        __syncthreads();
        if (t > 0) return;
        float total = 0;
        #pragma unroll
        for (int k = 0; k < 64; ++k) total += tile[k].x + tile[k].y + tile[k].z + tile[k].w;
        finish(total);"""
    mark = mark_code("first_tree", sum_kernel(PACK.find("first_tree"), body))
    assert "block_instructions" in mark.reasons


@pytest.mark.parametrize("name", ["cascade", "shuffle", "one_atomic", "wide_loads", "contest"])
def test_a_serial_finish_after_a_cascade_is_over_budget(name, compiler):
    body = """
        __shared__ float4 tile[64];
        float total = 0;
        for (int i = start + t; i < stop; i += 256) total += in[i];
        ((float*)tile)[t] = total;
        __syncthreads();
        if (t > 0) return;
        total = 0;
        #pragma unroll
        for (int k = 0; k < 64; ++k) total += tile[k].x + tile[k].y + tile[k].z + tile[k].w;
        finish(total);"""
    assert "lone_instructions" in mark_code(name, sum_kernel(PACK.find(name), body)).reasons


def test_a_lean_tree_with_no_shuffle_misses_the_minimum():
    body = """
        __shared__ float tile[256];
        float mine = 0;
        for (int i = start + t; i < stop; i += 256) mine += in[i];
        tile[t] = mine;
        for (int left = 256; left > 1; left /= 16) {
            __syncthreads();
            if (t >= left / 16) continue;
            for (int k = 1; k < 16; ++k) mine += tile[t + k * left / 16];
            tile[t] = mine;
        }
        if (t == 0) finish(mine);"""
    assert "shuffles" in mark_code("shuffle", sum_kernel(PACK.find("shuffle"), body)).reasons


@each_sum
def test_an_atomic_from_every_thread_is_over_budget(exercise):
    body = """
        __shared__ float total;
        if (t == 0) total = 0;
        __syncthreads();
        float mine = 0;
        for (int i = start + t; i < stop; i += 256) mine += in[i];
        atomicAdd(&total, mine);
        __syncthreads();
        if (t == 0) finish(total);"""
    assert "atomic_lanes" in mark_code(exercise.name, sum_kernel(exercise, body)).reasons


@each_sum
def test_a_constant_earns_nothing(exercise):
    mark = mark_code(exercise.name, sum_kernel(exercise, "if (t == 0) finish(42.0f);"))
    assert (mark.status, mark.score(exercise)) == ("wrong", 0)


def test_a_technique_for_round_sizes_alone_is_over_budget():
    body = """
        float mine = 0;
        for (int i = blockIdx.x * 256 + t; n % 4 && i < n; i += 2048) mine += in[i];
        for (int i = blockIdx.x * 256 + t; n % 4 == 0 && i < n / 4; i += 2048) {
            float4 four = ((const float4*)in)[i];
            mine += four.x + four.y + four.z + four.w;
        }"""
    mark = mark_code("wide_loads", sum_kernel(PACK.find("wide_loads"), body + BY_WARPS))
    assert (mark.reasons, mark.measured_on) == (["global_load_requests"], "32,737 elements")


def test_a_loop_that_ends_at_the_measured_size_is_wrong():
    body = """
        float mine = 0;
        for (int i = blockIdx.x * 256 + t; i < min(n, 32768); i += 2048) mine += in[i];"""
    assert mark_code("cascade", sum_kernel(PACK.find("cascade"), body + BY_WARPS)).status == "wrong"


def test_idle_blocks_do_not_lower_the_average(compiler):
    body = """
        __shared__ float tile[256];
        if (blockIdx.x > 0) { if (t == 0) finish(0); return; }
        tile[t] = 0;
        for (int i = t; i < n; i += 256) tile[t] += in[i];
        for (int s = 128; s > 0; s /= 2) { __syncthreads(); if (t < s) tile[t] += tile[t + s]; }
        if (t == 0) finish(tile[0]);"""
    mark = mark_code("unroll_warp", sum_kernel(PACK.find("unroll_warp"), body))
    assert ("busiest_block", 8) in [(s.measure, s.used) for s in mark.spends if not s.within]


def test_warps_may_meet_at_a_shared_atomic_before_the_one_global_atomic(compiler):
    body = "float mine = 0; for (int i = start + t; i < stop; i += 256) mine += in[i];"
    assert mark_code("one_atomic", sum_kernel(PACK.find("one_atomic"), body + BY_WARPS)).passed


LADDER = [
    *("first_tree", "strided", "sequential", "first_add", "unroll_warp", "unroll_all", "cascade"),
    *("shuffle", "one_atomic", "wide_loads"),
]


@pytest.mark.parametrize("step", range(1, len(LADDER)), ids=LADDER[1:])
def test_no_earlier_step_passes_a_later_one(step, compiler):
    for earlier in LADDER[max(0, step - 2) : step]:
        assert not mark_code(LADDER[step], PACK.solution(PACK.find(earlier))).passed


@pytest.mark.parametrize(
    ("name", "right", "wrong", "reason"),
    [
        ("row_sum", "j == 0 && row < rows", "j == 0", "out-of-bounds"),
        ("row_sum", "j == 0 && row < rows", "row < rows", "race"),
        ("argmax", "b.index < a.index", "b.index > a.index", "wrong-result"),
        ("argmax", "-INFINITY", "0.0f", "wrong-result"),
        ("welford", " + delta * delta * a.count * share", "", "wrong-result"),
        ("zero_identity", "-INFINITY", "FLT_MIN", "wrong-result"),
        ("zero_identity", "-INFINITY", "-1000.0f", "wrong-result"),
        ("wide_loads", "first < n % 4", "false", "wrong-result"),
        ("unroll_warp", "__syncwarp();", "", "race"),
    ],
)
def test_a_half_repair_fails(name, right, wrong, reason):
    code = PACK.solution(PACK.find(name))
    assert right in code
    assert reason in mark_code(name, code.replace(right, wrong)).reasons


@each_exercise
def test_it_has_hints_and_says_why(exercise):
    assert len(exercise.hints) >= 2
    assert exercise.why
    assert exercise.chapter


SERIAL = {
    "argmax": """
        struct Best { float value; int index; };
        __global__ void reduce(const float* in, Best* out, int n) {
            if (threadIdx.x > 0) return;
            Best best = {in[0], 0};
            for (int i = 1; i < n; ++i) if (in[i] > best.value) best = {in[i], i};
            *out = best;
        }""",
    "welford": """
        struct Moments { int count; float mean, m2; };
        __global__ void reduce(const float* in, Moments* out, int n) {
            if (threadIdx.x > 0) return;
            float mean = 0, m2 = 0;
            for (int i = 0; i < n; ++i) {
                float delta = in[i] - mean;
                mean += delta / (i + 1);
                m2 += delta * (in[i] - mean);
            }
            *out = {n, mean, m2};
        }""",
    "row_sum": """
        __global__ void reduce(const float* in, float* out, int rows, int columns) {
            int row = blockIdx.x * 4 + threadIdx.x;
            if (threadIdx.x >= 4 || row >= rows) return;
            float total = 0;
            for (int k = 0; k < columns; ++k) total += in[row * columns + k];
            out[row] = total;
        }""",
}


@pytest.mark.parametrize("name", SERIAL)
def test_a_serial_loop_is_over_budget_for_tuples_and_rows_too(name):
    assert "block_instructions" in mark_code(name, SERIAL[name]).reasons
