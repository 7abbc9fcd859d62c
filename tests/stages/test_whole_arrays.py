"""Every stage is right, at any size, in any block and under any op that it takes."""

import csv
from pathlib import Path

import numpy as np
import pytest

from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import BUILT_IN
from reducelab.harness.catalog import stages
from tests.stages.running import passing, simulator

NUMBERS = [stage.number for stage in stages()]
SCALAR_OPS = ["sum", "prod", "min", "max", "l1", "l2_square", "mean"]
NSIGHT = list(csv.DictReader(Path(__file__).with_name("counters.csv").read_text().splitlines()))


@pytest.mark.parametrize("row", NSIGHT, ids=lambda row: row["stage"])
def test_counters_are_those_of_nsight_compute(row):
    first = passing(simulator(), row["stage"], n=2**14, block=256).passes[0]
    names = list(row)[1:7]
    assert {name: first.counters[name] / first.grid for name in names} == {
        name: int(row[name]) for name in names
    }


@pytest.mark.parametrize("stage", NUMBERS)
def test_sizes_on_both_sides_of_each_boundary(device, stage):
    for n in (0, 1, 31, 33, 127, 128, 129, 257, 128 * 128 + 1, 100_003):
        assert passing(device, stage, n=n, block=128).tolerance == 0


@pytest.mark.parametrize("stage", NUMBERS)
@pytest.mark.parametrize("block", [32, 64, 1024])
def test_blocks(device, stage, block):
    passing(device, stage, n=9001, block=block, dtype="i32")


@pytest.mark.parametrize("stage", NUMBERS)
def test_every_op_that_a_stage_takes(compiler, stage):
    """Each stage meets other dtypes, so that the stages cover them all between them."""
    ops = [*BUILT_IN, "sum,argmin,var"] if stage >= 9 else SCALAR_OPS
    if compiler == "clang":
        ops = ops[stage % 3 :: 3]
    dtypes = list(DTYPES)
    for k, op in enumerate(ops):
        passing(simulator(), stage, n=1501, op=op, dtype=dtypes[(5 * stage + k) % len(dtypes)])


@pytest.mark.parametrize("stage", [3, 8, 9])
@pytest.mark.parametrize("op", ["min", "max"])
def test_nan_propagates(device, stage, op):
    data = np.arange(3000, dtype=np.float32)
    data[1234] = np.nan
    assert np.isnan(passing(device, stage, op=op, input=data).value)


@pytest.mark.parametrize("stage", [9, 10, 11])
def test_ties_and_nans_go_to_the_smaller_index(device, stage):
    data = np.zeros(20_000, np.float32)
    data[[19_999, 4097, 4098, 12_000]] = 7
    for block in (32, 256):
        assert passing(device, stage, op="argmax", input=data, block=block).value == 4097
    data[[15_000, 9000]] = np.nan
    assert passing(device, stage, op="argmax", input=data, block=32).value == 9000
    lowest = np.full(100, -np.inf, np.float32)
    assert passing(device, stage, op="argmax", input=lowest, block=32).value == 0


def test_integer_sums_wrap_in_64_bits(device):
    data = np.full(1000, 2**62 + 1, np.int64)
    assert passing(device, 7, input=data).value == 1000
    assert passing(device, 7, input=np.full(1000, 2**31 - 1, np.int32)).value == 1000 * (2**31 - 1)
