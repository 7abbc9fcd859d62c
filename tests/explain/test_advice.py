import re
from pathlib import Path

import pytest

import reducelab
from reducelab.harness.catalog import find_stage
from tests.check.mutants import COMMENT

PAPER = Path(__file__).with_name("paper.cu")
KERNELS = Path(__file__).parents[1] / "kernels"


def disguised(number):
    text = COMMENT.sub("", find_stage(number).path.read_text(encoding="utf-8"))
    for old, new in {"reduce": "kernel", "tile": "buffer", "t": "me", "s": "hop"}.items():
        text = re.sub(rf"\b{old}\b", new, text)
    return re.sub(r"([;{]) *", r"\1\n", text)


@pytest.mark.parametrize("number", range(1, 10))
@pytest.mark.parametrize(
    "flags", [{}, {"block": 32, "op": "max"}, {"block": 1024, "dtype": "i8"}], ids=str
)
def test_disguised_stages_lead_up_the_ladder(number, flags, compiler):
    report = reducelab.explain(disguised(number), n="1M", **flags)
    assert report.findings == ()
    assert report.advice[0].stage == number + 1


@pytest.mark.parametrize(
    ("kernel", "flags", "stage"),
    [
        ("masked", {}, 2),
        ("indexed", {}, 3),
        ("halving<1>", {}, 4),
        ("halving<2>", {"per_thread": 2}, 5),
        ("unrolled<0>", {"per_thread": 2}, 6),
        ("unrolled<256>", {"per_thread": 2}, 7),
        ("unrolled<256>", {"per_thread": 2, "grid": 64}, 8),
    ],
)
def test_the_papers_kernels_in_another_hand_do_too(kernel, flags, stage, compiler):
    report = reducelab.explain(PAPER, kernel=kernel, block=256, n="1M", **flags)
    assert report.findings == ()
    assert report.advice[0].stage == stage


@pytest.mark.parametrize(
    ("name", "key", "line"),
    [
        ("one_thread", "serial", 5),
        ("set_accumulator", "serial", 10),
        ("clamped_max", "atomics", 5),
        ("shared_atomic", "atomics", 10),
        ("partial_warp", "atomics", 12),
        ("in_place", "global-tree", 7),
        ("tile_reused", "many-trees", 12),
        ("noinline", "few-threads", None),
        ("cub_block", "few-elements", 9),
    ],
)
def test_it_notices_other_troubles(name, key, line):
    advice = reducelab.explain(KERNELS / f"right_{name}.cu", n="32K").advice[0]
    assert advice.key == key
    assert line in advice.lines or line is None


def test_it_notices_uncoalesced_loads():
    advice = reducelab.explain(PAPER, kernel="runs", block=32, per_thread=16).advice[0]
    assert advice.key == "uncoalesced"
    assert "32 sectors, 8 times" in advice.evidence


def test_a_serial_loop_is_noticed_on_a_line_that_other_warps_pass_through():
    source = """__global__ void sum(const float* in, float* out, int n) {
        __shared__ float s[256];
        int t = threadIdx.x, i = blockIdx.x * 256 + t;
        float v = s[t] = i < n ? in[i] : 0;
        __syncthreads();
        if (!t) for (int k = 1; k < 256; k++) v += s[k];
        if (!t) out[blockIdx.x] = v;
    }"""
    advice = reducelab.explain(source, block=256, n="32K").advice[0]
    assert (advice.key, advice.lines) == ("serial", (6,))
