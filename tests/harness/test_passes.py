"""Plans, which need no device, at sizes that no test could run."""

import pytest

from reducelab.devices.card import load_card
from reducelab.errors import ReducelabError
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.layout import Axis, lay_out
from reducelab.harness.planning import plan_passes
from reducelab.harness.row_split import choose_split
from reducelab.harness.settings import Settings

H100 = load_card("h100")


def plan(stage, shape, axis=None, **settings):
    program = configure(open_kernel(stage), Settings(**settings))
    return plan_passes(program, lay_out(0, program.op.dtype.itemsize, shape, axis=axis), H100)


def test_later_passes_compile_again_only_if_something_differs():
    assert [each.grid[0] for each in plan(3, (2**22,)).passes] == [32768, 256, 2, 1]
    assert len({each.unit for each in plan(3, (2**22,)).passes}) == 1
    assert len({each.unit for each in plan(3, (2**22,), op="l2_square").passes}) == 2


@pytest.mark.parametrize("stage", [7, 9, 11])
def test_indices_widen_only_when_they_must(stage):
    assert plan(stage, (2**31 - 1,)).program.op.index.name == "u32"
    assert plan(stage, (2**32 + 1,)).program.op.index.name == "u64"


def test_peak_is_one_launch_sized_to_the_card_and_to_n():
    assert [each.grid[0] for each in plan(9, (2**28,)).passes] == [132 * 8]
    assert [each.grid[0] for each in plan(9, (2**13,)).passes] == [2]


def test_adjacent_axes_collapse():
    layout = lay_out(0, 4, (128, 24, 128, 24), axis=(1, 2, 3))
    assert (layout.kept, layout.reduced) == ((Axis(128, 73728),), (Axis(73728, 1),))
    assert lay_out(0, 4, (3, 5), strides=(4, 12)).flat
    assert not lay_out(0, 4, (3, 5), strides=(4, 12), in_order=True).flat


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((2**22, 8), 1), ((4, 2**24), 1), ((2**24, 3), 0), ((4096, 4096), 0), ((4096, 4096), 1)],
)
def test_schedules_fill_the_card(shape, axis):
    layout = lay_out(0, 4, shape, axis=axis)
    schedule = choose_split(layout, H100)
    assert schedule.columns == (axis == 0)
    assert layout.rows * schedule.factor * schedule.splits >= H100.sms * H100.threads_per_sm / 2


@pytest.mark.parametrize(
    ("axis", "complaint"), [(2, "no axis 2"), ((0, -2), "twice"), (0.5, "integer")]
)
def test_bad_axes(axis, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        lay_out(0, 4, (2, 3), axis=axis)
