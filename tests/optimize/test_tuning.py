"""The plans that `reduce` makes: their traffic, and their indices."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducelab.devices.card import load_card
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import find_op
from reducelab.harness.case import Case, attempt, contiguous
from reducelab.harness.layout import lay_out
from reducelab.harness.passes import Passes
from reducelab.harness.ragged_rows import Reading
from reducelab.optimize.tuning import Choice, plan_fastest
from tests.stages.running import simulator


def small_card():
    """Few SMs, so that small inputs get the schedules of large ones."""
    device = simulator()
    device.card = replace(device.card, sms=2)
    return device


def run_plan(op, dtype, shape, axis, device):
    op = find_op(op, DTYPES[dtype])
    plan = plan_fastest(op, contiguous(op, shape, axis), device.card)
    done = attempt(plan.program, Case.generate(op, shape, axis), device, schedule=plan.schedule)
    assert not done.findings
    return done


@pytest.mark.parametrize(
    ("op", "dtype", "shape", "axis"),
    [
        ("sum,min,max,var", "f32", (2**16,), None),
        ("argmax", "u8", (2**18,), None),
        *(("sum", "f32", (5001, length), 1) for length in (8, 16, 24, 32, 64)),
        ("sum", "f16", (9000, 8), 1),
        ("sum", "f32", (2, 2**18), 1),
        ("sum", "f32", (8192, 64), 0),
        ("sum", "f32", (3, 8192), 0),
    ],
)
def test_each_input_sector_is_fetched_once(op, dtype, shape, axis):
    done = run_plan(op, dtype, shape, axis, small_card())
    fetched = done.outcomes[0].counters["global_load_sectors"]
    if axis is None:  # the last block also reads the blocks' totals
        totals = done.launches[0].grid[0] * done.plan.program.op.accumulator.itemsize
        assert 0 <= fetched - np.prod(shape) * DTYPES[dtype].itemsize // 32 <= totals // 4
    else:
        assert fetched == np.prod(shape) * DTYPES[dtype].itemsize // 32


def sectors_between(start, nbytes):
    return -(-(start + nbytes) // 32) - start // 32


@settings(max_examples=40)
@given(
    st.sampled_from([("sum", "u8"), ("max", "f16"), ("sum", "f32"), ("argmin", "f64")]),
    st.integers(2, 70) | st.integers(71, 1100) | st.integers(1101, 40_000),
    st.integers(2**16, 2**18),
    st.sampled_from([0, 0, 1, 4]),
)
def test_rows_of_any_length_fetch_each_sector_once(job, length, n, skipped):
    """Once for each stretch that is read as one: a block's run of short rows, or a long row."""
    device, op = small_card(), find_op(job[0], DTYPES[job[1]])
    rows, itemsize = max(2, n // length), op.dtype.itemsize
    memory = np.random.default_rng(n).integers(1, 99, skipped + rows * length)
    memory = memory.astype(op.dtype.numpy)
    data = memory[skipped:].reshape(rows, length)
    start = device.upload(memory, "in").address + skipped * itemsize
    plan = plan_fastest(op, contiguous(op, data.shape, 1, start), device.card)
    with Passes(plan, device) as passes:
        outcomes = device.run(passes.launches)
        assert not any(outcome.findings for outcome in outcomes)
        np.testing.assert_array_equal(passes.read()[0], getattr(np, op.name)(data, 1))

    schedule = plan.schedule
    assert schedule.width * itemsize == 16
    together = 1 if schedule.reading == Reading.PEELED else schedule.rows * schedule.batch
    stretches = [data[top : top + together] for top in range(0, rows, together)]
    edges = np.cumsum([start] + [each.nbytes for each in stretches])
    fetched = outcomes[0].counters["global_load_sectors"]
    assert fetched == sectors_between(edges[:-1], np.diff(edges)).sum()
    assert fetched <= 1.04 * sectors_between(start, data.nbytes)


@pytest.mark.parametrize(
    ("dtype", "length"), [*(("f32", k) for k in (3, 10, 12, 33, 50, 1001)), ("u8", 20), ("f64", 5)]
)
def test_short_ragged_rows_share_no_sector_and_no_bank(compiler, dtype, length):
    counters = run_plan("sum", dtype, (1003, length), 1, small_card()).outcomes[0].counters
    nbytes = 1003 * length * DTYPES[dtype].itemsize
    assert counters["global_load_sectors"] == sectors_between(0, nbytes)
    assert counters["bank_conflicts"] == 0


@pytest.mark.parametrize("op", ["argmax", "sum,min,var", "prod"])
@pytest.mark.parametrize("dtype", ["i8", "bf16"])
@pytest.mark.parametrize("shape", [(301, 37), (9, 1031), (2, 100_003)], ids=str)
def test_ragged_rows_take_tuple_ops(device, op, dtype, shape):
    assert run_plan(op, dtype, shape, 1, device).plan.schedule.reading != Reading.DIRECT


@pytest.mark.parametrize("columns", [3, 10, 64, 1001])
def test_columns_share_at_most_a_sector_for_each_load_of_a_warp(columns):
    counters = run_plan("sum", "f32", (512, columns), 0, small_card()).outcomes[0].counters
    extra = counters["global_load_sectors"] - 512 * columns * 4 // 32
    assert 0 <= extra <= (counters["global_load_requests"] if columns == 1001 else 0)


def test_a_few_rows_are_shared_out_as_soon_as_that_saves_waiting():
    op = find_op("sum", DTYPES["f32"])
    short, long = (
        plan_fastest(op, contiguous(op, (4, length), 1), load_card("h100"))
        for length in (2**12, 2**16)
    )
    assert len(short.passes) == 1
    schedule = long.schedule
    assert schedule.splits * schedule.factor * schedule.loads * schedule.width == 2**16


@pytest.mark.parametrize("length", [8, 16, 32, 64])
def test_short_rows_keep_64_bytes_in_flight_and_store_whole_sectors(length):
    done = run_plan("sum", "f32", (8192, length), 1, small_card())
    schedule = done.plan.schedule
    assert schedule.batch * schedule.loads * schedule.width * 4 == 64
    assert done.outcomes[0].counters["global_store_sectors"] == 8192 * 4 // 32


@pytest.mark.parametrize("op", ["argmax", "mean,var", "prod"])
@pytest.mark.parametrize(("shape", "axis"), [((5003, 8), 1), ((5003, 5), 1), ((2, 5003), 0)])
def test_a_batch_of_rows_may_run_past_the_last(compiler, op, shape, axis):
    assert run_plan(op, "f32", shape, axis, small_card()).plan.schedule.batch > 1


@pytest.mark.parametrize("dtype", ["i8", "u8", "i16", "u16"])
@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax"])
def test_narrow_extremes_are_found_in_every_place_of_a_packet(device, op, dtype):
    op, limits = find_op(op, DTYPES[dtype]), np.iinfo(DTYPES[dtype].numpy)
    data = np.random.default_rng(0).integers(limits.min, limits.max, (400, 16), limits.dtype, True)
    plan = plan_fastest(op, contiguous(op, data.shape, 1), device.card)
    assert plan.schedule.width > 1
    assert not attempt(plan.program, Case.of(op, data, 1), device).findings


@pytest.mark.parametrize(
    "shape", [(2**16,), (900, 8), (2, 2**16), (700, 40), (9000, 10), (9, 5001)]
)
def test_a_plans_choice_makes_the_same_plan(shape):
    op, card = find_op("sum", DTYPES["f32"]), small_card().card
    layout = contiguous(op, shape, -1)
    plan = plan_fastest(op, layout, card)
    assert plan_fastest(op, layout, card, Choice.of(plan)).passes == plan.passes


class TestPastFourBillionElements:
    """The array is 4 GiB of pages that, but for one, are never written and so take no memory."""

    N = 2**32 + 2**16

    def reduce(self, shape, strides, axis, edit=lambda unit: unit):
        device, op = simulator(count=False), find_op("argmax", DTYPES["u8"])
        data = np.zeros(self.N, np.uint8)
        data[2**32 + 1234] = 7
        layout = lay_out(device.upload(data, "in").address, 1, shape, strides, axis, in_order=True)
        with Passes(plan_fastest(op, layout, device.card), device) as passes:
            outcomes = device.run([replace(each, unit=edit(each.unit)) for each in passes.launches])
            assert not any(outcome.findings for outcome in outcomes)
            return passes.read()[0].tolist()

    def test_offsets(self):
        assert self.reduce((3, 2000), (2**31, 1), 1) == [0, 0, 1234]

    def test_an_index_in_a_whole_array(self):
        assert self.reduce((self.N,), None, None) == 2**32 + 1234

    def test_an_index_in_a_row(self):
        def skipping_the_first_4g(unit):
            # Were Index 32 bits wide, the addition would vanish and the answer would be wrong.
            later = any("LATER_PASS" in name for name, _ in unit.defines)
            loop = unit.path.with_name("rows.cuh").read_text("utf-8").replace("#pragma once", "")
            loop = loop.replace("Index i = ", "Index i = Index(1ull << 32) + ")
            text = unit.text.replace('#include "rows.cuh"', loop)
            return unit if later else replace(unit, text=text)

        indices = self.reduce((2, self.N), (0, 1), 1, skipping_the_first_4g)
        assert indices == [2**32 + 1234] * 2
