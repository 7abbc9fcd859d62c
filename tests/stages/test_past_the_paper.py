"""What stages 8, 9 and 10 each claim."""

from dataclasses import replace

import numpy as np
import pytest

from reducelab.formula.dtypes import DTYPES
from reducelab.harness.case import Case, attempt
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.settings import Settings
from reducelab.sim.schedule import Schedule
from tests.stages.running import passing, simulator


def sums_under_shuffled_blocks(stage):
    data = np.random.default_rng(0).standard_normal(100_000, np.float32)
    return {
        passing(simulator(schedule=Schedule("shuffled", seed)), stage, input=data).value
        for seed in range(4)
    }


def test_atomics_make_a_float_sum_depend_on_the_order_of_blocks():
    assert len(sums_under_shuffled_blocks("shuffle")) > 1


def test_peak_gives_the_same_bits_in_any_order():
    assert len(sums_under_shuffled_blocks("peak")) == 1


@pytest.mark.parametrize("stage", ["peak", "tuple"])
def test_fused_ops_read_the_input_once(stage):
    def sectors(op):
        first = passing(simulator(), stage, n=2**16, op=op, grid=1).passes[0]
        return first.counters["global_load_sectors"]

    partials = 3 * (stage == "peak")  # which its last block reads
    assert 2**16 * 4 // 32 <= sectors("sum") <= sectors("sum,min,max") <= 2**16 * 4 // 32 + partials


@pytest.mark.parametrize(("dtype", "op"), [("u8", "argmax"), ("f32", "sum"), ("i16", "sum")])
@pytest.mark.parametrize("n", [1, 5, 40, 2049, 8993])
def test_peak_takes_any_length(device, dtype, op, n):
    passing(device, "peak", dtype=dtype, op=op, block=32, n=n)


@pytest.mark.parametrize("stage", ["peak", "tuple"])
def test_welford_survives_a_large_mean_where_sums_of_squares_collapse(device, stage):
    data = np.random.default_rng(0).normal(1e4, 1, 10**6).astype(np.float32)
    variance, total, squares = passing(device, stage, op="var,sum,l2_square", input=data).value
    truth = data.var(dtype=np.float64)
    assert abs(variance - truth) < 1e-3
    assert abs(squares / data.size - (total / data.size) ** 2 - truth) > 0.1


def test_welford_makes_no_nan_from_the_identity(device):
    assert passing(device, "tuple", op="var", input=np.full(5, 1e30, np.float32)).value == 0


@pytest.mark.parametrize("stage", [4, 9, 10, 11])
def test_the_stages_work_with_64_bit_indices(device, stage):
    op = "sum" if stage == 4 else "argmax,var"
    program = configure(open_kernel(stage), Settings(op=op))
    program = replace(program, op=replace(program.op, index=DTYPES["u64"]))
    assert not attempt(program, Case.generate(program.op, (70_001,)), device).findings
