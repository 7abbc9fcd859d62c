import pytest

from tests.sim.running import clean, faults

ALL = "0xffffffff"


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize(
    ("call", "source"),
    [
        ("__shfl_down_sync", lambda t, w: t + 3 if t % w + 3 < w else t),
        ("__shfl_up_sync", lambda t, w: t - 3 if t % w >= 3 else t),
        ("__shfl_xor_sync", lambda t, w: t ^ 3),
        ("__shfl_sync", lambda t, w: t - t % w + 3),
    ],
)
def test_shuffles(call, source, width):
    out = clean(f"out[i] = {call}({ALL}, in[i], 3, {width});", grid=2, block=64)
    assert out.tolist() == [source(i, width) for i in range(128)]


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        (
            f"__shfl_sync({ALL}, in[i], in[i] * 5 + b)",
            lambda i: i - i % 32 + (i * 5 + i // 64) % 32,
        ),
        (f"__ballot_sync({ALL}, in[i] % 32 < 3 + b)", lambda i: [7, 15][i // 64]),
        (f"__any_sync({ALL}, in[i] == 40)", lambda i: i // 32 == 1),
        (f"__all_sync({ALL}, in[i] != 40)", lambda i: i // 32 != 1),
        (f"__match_any_sync({ALL}, in[i] / 4) >> (t & 28)", lambda i: 15),
        (f"__reduce_max_sync({ALL}, in[i])", lambda i: i | 31),
        ("__reduce_add_sync(3u << (t & 30), in[i])", lambda i: 2 * (i | 1) - 1),
        ("__syncthreads_count(in[i] < 70)", lambda i: [64, 6][i // 64]),
        ("__syncthreads_and(in[i] < 70)", lambda i: i < 64),
        ("__syncthreads_or(in[i] == 70)", lambda i: i >= 64),
    ],
)
def test_votes_and_reductions(call, answer):
    assert clean(f"out[i] = {call};", grid=2, block=64).tolist() == list(map(answer, range(128)))


def test_lanes_may_meet_at_different_shuffles():
    body = f"""
    if (in[t] % 2) out[t] = __shfl_xor_sync({ALL}, in[t], 1);
    else atomicAdd(out + t, __shfl_xor_sync({ALL}, -in[t], 1));"""
    assert clean(body).tolist() == [1 - t if t % 2 else t + 1 for t in range(32)]


def test_a_short_warp_does_not_wait_for_lanes_that_it_lacks():
    body = f"int x = __shfl_down_sync({ALL}, in[t], 4);\nif (t < LIMIT) out[t] = x;"
    assert faults(body.replace("LIMIT", "36"), block=40) == []
    assert faults(body.replace("LIMIT", "37"), block=40) == [("shuffle", [2, 3])]


def test_masks_must_fit_the_lanes_that_come():
    assert faults("out[t] = __shfl_sync(0xffff, in[t], 0);") == [("shuffle", [2])]
    assert faults(f"if (t < 8) out[t] = __shfl_sync({ALL}, in[t], 0);\n__syncthreads();") == [
        ("shuffle", [2])
    ]
    assert faults("if (t < 8) __syncwarp();\n__syncthreads();") == [("barrier", [2])]


def test_threads_that_have_exited_do_not_hold_up_a_barrier(compiler):
    body = """
    __shared__ int tile[64];
    if (i >= 100) return;
    tile[t] = in[i];
    __syncthreads();
    out[i] = tile[t / 2];"""
    assert clean(body, grid=2, block=64)[99] == 64 + 17


def test_a_block_must_wait_at_one_barrier(compiler):
    body = "if (t < 32) {\n__syncthreads();\nout[t] = 1; }\n__syncthreads();"
    assert faults(body, block=64) == [("barrier", [3, 5])]
    assert faults(body.replace("t < 32", "b == 0"), block=64, grid=3) == []


@pytest.mark.parametrize("after", ["", "if (t == 0) out[0] = 2;"])
def test_stepping_round_a_barrier_is_a_fault(after, compiler):
    body = f"if (t < 32) {{ out[t] = 1;\n__syncthreads(); }}\n{after}"
    assert faults(body, block=64) == [("barrier", [3])]


def test_leaving_a_loop_of_barriers_early_is_a_fault_unless_by_returning(compiler):
    body = "for (unsigned k = n; k; k /= 2) { if (t >= k) LEAVE; out[t] += k;\n__syncthreads(); }"
    assert faults(body.replace("LEAVE", "break")) == [("barrier", [3])]
    assert faults(body.replace("LEAVE", "return")) == []


def test_a_helper_may_return_for_its_kernel(compiler):
    before = "__device__ void go(int* p) { if (threadIdx.x > 7) return; __syncthreads(); *p = 1; }"
    assert faults("go(out + t);", before=before) == []


def test_a_mask_may_not_name_lanes_that_step_round_the_call(compiler):
    body = "int v = in[t]; if (t < 16)\nv += __shfl_down_sync(~0u, v, 16);\n"
    assert faults(body + "out[t] = __shfl_down_sync(~0u, v, 8);") == [("shuffle", [3])]
    assert faults("if (t < 16) { out[t] = 1;\n__syncwarp(); }") == [("barrier", [3])]


def test_a_loop_that_the_compiler_splits_in_two_still_has_one_barrier(compiler):
    body = """
    __shared__ int tile[64]; tile[t] = 1;
    for (unsigned half = blockDim.x / 2; half >= 0; half /= 2) {
        __syncthreads();
        if (t < half) tile[t] += tile[t + half];
    }"""
    assert [kind for kind, _ in faults(body, block=64, work_limit=20_000)] == ["hang"]


NAMED = """
__shared__ int tile[128];
tile[t] = t;
asm volatile("bar.sync %0, 64;" :: "r"(1 + t / 64) : "memory");
out[i] = tile[t ^ PARTNER];"""


def test_a_named_barrier_orders_only_its_own_warps():
    out = clean(NAMED.replace("PARTNER", "32"), grid=2, block=128)
    assert out.tolist() == [t ^ 32 for t in range(128)] * 2
    assert faults(NAMED.replace("PARTNER", "64"), grid=2, block=128) == [("race", [3, 5])]
    assert faults(NAMED.replace("PARTNER", "1"), block=96) == [("barrier", [4])]


def test_arriving_at_a_named_barrier_tells_but_does_not_learn():
    body = """
    __shared__ int tile[64];
    tile[t] = t;
    if (t < 32) asm volatile("bar.arrive 1, 64;" ::: "memory");
    else asm volatile("bar.sync 1, 64;" ::: "memory");
    if (t / 32 == READER) out[t] = tile[t ^ 32];"""
    assert faults(body.replace("READER", "1"), block=64) == []
    assert faults(body.replace("READER", "0"), block=64) == [("race", [3, 6])]


def test_a_shuffle_keeps_its_result_when_one_warp_goes_on_before_another():
    out = clean(
        f"""
        int x;
        if (t & 1) {{
            x = __shfl_xor_sync({ALL}, in[i], 1);
        }} else {{
            if (t >= 32) {{
                if (t & 2) {{ out[64 + i] = 1; __syncwarp(0x55555555); out[128 + i] = in[0]; }}
                else {{ atomicAdd(out + 64, 1); __syncwarp(0x55555555); atomicAdd(out + 65, 1); }}
            }}
            x = __shfl_xor_sync({ALL}, in[i] + 100, 1) + 100;
        }}
        out[i] = x;
        """,
        block=64,
        outputs=192,
    )
    assert out[:64].tolist() == [(i ^ 1) + 100 for i in range(64)]
