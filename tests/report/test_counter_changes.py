import pytest

from reducelab.report.counter_changes import Change, step_change
from tests.report.samples import result

TREE = {
    "warp_instructions": 10_000,
    "divergent_branches": 600,
    "barriers": 800,
    "shared_loads": 900,
    "idle_lanes": 50_000,
    "global_load_sectors": 400,
}


def change(after, grid=1000, time_us=50.0):
    return step_change(result(counters=TREE), result(2, time_us, grid=grid, counters=TREE | after))


def test_a_cause_is_named_before_what_it_drags_along():
    assert str(change({"divergent_branches": 150, "shared_loads": 100})) == "divergence -75%"


def test_fewer_blocks_is_not_mistaken_for_less_divergence():
    halved = {name: count // 2 for name, count in TREE.items() if name != "global_load_sectors"}
    assert str(change(halved, grid=500)) == "idle lanes -50%"


def test_a_slower_kernel_shows_what_it_added():
    assert str(change({"bank_conflicts": 2500}, time_us=150.0)) == "bank conflicts +2.50k"


def test_a_small_tail_that_turns_to_shuffles_shows_them():
    assert str(change({"shuffles": 40})) == "shuffles +40"


def test_kernels_that_work_alike_show_nothing():
    assert change({}) is None
    assert step_change(result(counters=TREE), result()) is None


@pytest.mark.parametrize(("after", "text"), [(0, "-100%"), (1, "-99%"), (3000, "x3.00")])
def test_only_zero_is_all_gone(after, text):
    assert str(Change("barriers", 1000, after)) == f"barriers {text}"
