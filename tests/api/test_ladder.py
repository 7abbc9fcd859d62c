import numpy as np
import pytest

import reducelab
from tests.report.samples import result


def test_run_gives_results_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = reducelab.run(1, "cascade", n="4K", device="sim")
    assert report.ok
    assert [(each.stage, each.n) for each in report] == [(1, 4096), (7, 4096)]
    assert "7 cascade" in repr(report)
    assert not list(tmp_path.iterdir())


def test_run_takes_arrays_ops_and_axes_as_python_writes_them():
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert reducelab.run(input=values, axis=-1, device="sim")[0].value == [3, 12]
    assert reducelab.run(input=values, op=("min", "max"), device="sim")[0].value == [0, 5]


def test_a_saved_sweep_can_be_plotted_beside_a_fresh_one(tmp_path):
    report = reducelab.sweep(3, sizes=[1e3, "64"], device="sim", dtype="i32")
    assert [(each.n, each.dtype) for each in report] == [(64, "i32"), (1000, "i32")]
    report.save(tmp_path / "sweep.json")
    assert len(reducelab.plot(report, tmp_path / "sweep.json").figure.axes) == 2


def test_an_interruption_carries_what_had_finished(monkeypatch):
    def run(*_):
        yield result()
        raise KeyboardInterrupt

    monkeypatch.setattr("reducelab.harness.ladder.run", run)
    with pytest.raises(KeyboardInterrupt) as caught:
        reducelab.run(device="sim")
    assert "1 interleaved" in caught.value.__notes__[0]


def test_targets_may_come_in_a_list_and_numbers_from_numpy():
    report = reducelab.sweep(range(1, 3), [7], sizes=100, block=np.int64(64), device="sim")
    assert [(each.stage, each.block) for each in report] == [(1, 64), (2, 64), (7, 64)]
    with pytest.raises(reducelab.ReducelabError, match="no setting 'blocks'"):
        reducelab.sweep(3, blocks=64, device="sim")


def test_a_sweep_takes_n_for_its_sizes():
    assert [each.n for each in reducelab.sweep(3, n="4K", device="sim", order_seed=1)] == [4096]
    with pytest.raises(reducelab.ReducelabError, match="give one of them"):
        reducelab.sweep(3, n=8, sizes=[16])


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("run", {"kernel": "mine", "device": "sim"}, "called mine"),
        ("run", {"card": "a100", "device": "gpu"}, "the simulator models"),
        ("trace", {"values": [1], "input": np.ones(2)}, "give one of them"),
        ("trace", {"keepdims": True}, "would change nothing"),
    ],
)
def test_an_argument_that_would_do_nothing_is_refused(function, arguments, words):
    with pytest.raises(reducelab.ReducelabError, match=words):
        getattr(reducelab, function)(3, **arguments)
