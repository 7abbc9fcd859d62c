"""`run`, `sweep`, `explain`, `trace` and the cell magic take the kernels that `check` does."""

from pathlib import Path

import numpy as np
import pytest

import reducelab
from reducelab.api.targets import entries
from reducelab.cli.magic import run_cell
from reducelab.errors import ReducelabError
from reducelab.harness import ladder
from reducelab.harness.settings import Settings

KERNELS = Path(__file__).parents[1] / "kernels"
DOTS, MATRICES, NORMS = (
    KERNELS / "formulas" / f"{name}.cu" for name in ("dots", "matrices", "norms")
)


def run(device, path, **given):
    settings = Settings(**given)
    (result,) = ladder.run(entries([path], settings), settings, device)
    return result


@pytest.mark.parametrize(
    ("path", "kernel", "shape", "floats_moved", "passes"),
    [
        (DOTS, "dot_partials", (5000,), 2 * 5000, 2),
        (DOTS, "norm_last_block", (5000,), 5000, 1),
        (DOTS, "both_extremes", (5000,), 5000, 3),
        (MATRICES, "matvec", (50, 300), 50 * 300 + 300 + 50, 1),
        (MATRICES, "best_of_rows", (50, 30), 50 * 30 + 2 * 50, 1),
        (NORMS, "softmax", (50, 300), 2 * 50 * 300, 1),
    ],
)
def test_it_is_timed_on_the_bytes_that_must_move(device, path, kernel, shape, floats_moved, passes):
    result = run(device, path, kernel=kernel, shape=shape)
    assert result.ok, result.findings
    assert result.gbps * result.time_us * 1e3 == pytest.approx(4 * floats_moved)
    assert len(result.passes) == passes


def test_a_kernel_that_is_right_at_the_size_asked_for_is_timed(device):
    result = run(device, KERNELS / "wrong_unguarded_load.cu", n=4096)
    assert result.time_us
    assert any("right at this size, but not at n = 1" in note for note in result.notes)
    assert not run(device, KERNELS / "wrong_zero_identity.cu", n=4096).ok


def test_a_size_that_the_kernel_is_not_meant_for_is_refused():
    with pytest.raises(ReducelabError, match="multiple of 64, which 100 is not"):
        reducelab.run(DOTS, kernel="dot_no_size", n=100)


def test_a_formula_takes_the_users_own_input():
    x = np.array([[1, 5, 2], [-3, -1, -2]], np.float32)
    (result,) = reducelab.run(MATRICES, kernel="row_max", input=x, device="sim").record.results
    assert result.value == [5, -1]


def test_a_sweep_of_a_matrix_adds_rows():
    report = reducelab.sweep(MATRICES, kernel="matvec", sizes="256,4K", device="sim")
    assert [each.shape for each in report.record.results] == [(1, 256), (4, 1024)]


def test_explain_counts_both_inputs():
    document = reducelab.explain(DOTS, kernel="dot_partials", n="64K").to_dict()
    assert document["counters"]["global_load_bytes"] == 2 * 4 * 2**16


def test_a_trace_follows_a_two_dimensional_block():
    traced = reducelab.trace(MATRICES, kernel="matvec")
    assert (traced.block, traced.findings, traced.value) == (128, (), traced.expected)
    assert [cell.store.name for cell in traced.results] == ["y"] * 4


@pytest.mark.parametrize("verb", ["explain --n 4K", "run --n 4K", "trace"])
def test_a_cell_takes_headers_and_macros(verb):
    cell = """#include "helpers.cuh"
        // reducelab: computes="out = sum(a * b)" block=32
        __global__ void dot(const REAL* a, const REAL* b, float* out, int n) {
            int i = blockIdx.x * 32 + threadIdx.x;
            float sum = warp_sum(i < n ? a[i] * b[i] : 0);
            if (threadIdx.x == 0) atomicAdd(out, sum);
        }"""
    result = run_cell(f'{verb} -I "{DOTS.parent}" -D REAL=float', cell)
    assert result.ok if verb.startswith("run") else not result.findings
