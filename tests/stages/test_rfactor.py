import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.layout import lay_out
from reducelab.harness.passes import Passes
from reducelab.harness.planning import plan_passes
from reducelab.harness.settings import Settings
from tests.stages.running import passing, run, simulator

TVM_SHAPES_SCALED_DOWN = [
    ((8, 6, 16, 6), (1, 2, 3)),
    ((8, 6, 16, 6), (0, 2)),
    ((4, 73728), (1,)),
    ((8, 16, 24), None),
]


@pytest.mark.parametrize(("shape", "axis"), TVM_SHAPES_SCALED_DOWN)
@pytest.mark.parametrize("op", ["sum", "argmax", "mean,var"])
def test_tvm_shapes(device, shape, axis, op):
    passing(device, "rfactor", shape=shape, axis=axis, op=op)


@pytest.mark.parametrize("factor", [1, 3, 4, 32, 48, 96, 1000])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_factor_need_not_divide_the_row(device, factor, axis):
    passing(device, "rfactor", shape=(37, 1100), axis=(axis,), factor=factor, op="argmin")


@pytest.mark.parametrize(("shape", "axis"), [((0, 5), 0), ((0, 5), 1), ((7, 1), 1), ((3, 4), ())])
def test_degenerate_shapes(device, shape, axis):
    passing(device, "rfactor", shape=shape, axis=axis)


def test_keepdims(device):
    data = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    assert passing(device, 11, input=data, axis=(1,), keepdims=True).value == [[6], [15]]


@pytest.mark.parametrize(
    ("shape", "axis"), [((4096, 8), 1), ((512, 64), 1), ((4, 2**18), 1), ((4096, 64), 0)]
)
def test_each_sector_is_fetched_once_and_each_output_stored_once(shape, axis):
    passes = passing(simulator(), "rfactor", shape=shape, axis=(axis,)).passes
    assert passes[0].counters["global_load_sectors"] == shape[0] * shape[1] * 4 // 32
    assert passes[-1].counters["global_store_lanes"] == shape[1 - axis]


@pytest.mark.parametrize("factor", [None, 64])
def test_without_the_predicate_there_is_a_race_and_extra_stores(device, factor):
    result = run(device, "rfactor", shape=(100, 128), axis=(1,), factor=factor, predicate=False)
    assert not result.ok
    assert result.time_us is None
    assert "race" in {finding.kind for finding in result.findings}
    assert f"{100 * ((factor or 16) - 1):,} extra stores" in " ".join(result.notes)


@settings(max_examples=25)
@given(st.data(), st.sampled_from(["sum", "argmax"]))
def test_views_agree_with_numpy(data, op):
    shape = data.draw(st.lists(st.integers(1, 9), min_size=1, max_size=4))
    base = np.random.default_rng(0).integers(-9, 9, shape).astype(np.int32)
    steps = [data.draw(st.sampled_from([1, 2, -1])) for _ in shape]
    view = base[tuple(slice(None, None, step) for step in steps)]
    view = view.transpose(data.draw(st.permutations(range(len(shape)))))
    axes = st.integers(0, len(shape) - 1)
    axis = data.draw(st.none() | axes if op == "argmax" else st.sets(axes).map(tuple))

    device = simulator()
    address = device.upload(base, "in").address + view.ctypes.data - base.ctypes.data
    program = configure(open_kernel("rfactor"), Settings(dtype="i32", op=op))
    layout = lay_out(address, 4, view.shape, view.strides, axis, in_order=op == "argmax")
    with Passes(plan_passes(program, layout, device.card), device) as passes:
        assert not any(outcome.findings for outcome in device.run(passes.launches))
        np.testing.assert_array_equal(passes.read()[0], getattr(np, op)(view, axis), strict=True)
