from dataclasses import asdict

import pytest

from reducelab.devices.choose import choose_device
from reducelab.devices.model.estimate import fitted
from reducelab.harness import calibration, ladder
from reducelab.harness.settings import Settings


def test_each_card_is_within_15_percent_when_left_out_of_the_fit():
    errors = calibration.mean_errors(calibration.held_out())
    assert set(errors) == {"V100", "A100", "RTX 3060", "T4"}
    assert max(errors.values()) < 0.15


def test_leaving_a_card_out_changes_the_fit():
    assert calibration.fit(without="T4") != calibration.fit()


def test_the_saved_constants_are_the_fits():
    """After a change to a stage, a counter or the model, run `make model-fit`."""
    assert asdict(fitted()) == pytest.approx(asdict(calibration.fit()), rel=0.03)


@pytest.mark.parametrize(("stage", "turns"), [(3, 1), (7, 40)])
def test_scaled_counters_are_those_of_a_whole_simulation(stage, turns):
    blocks, per_thread = 6, 2 if turns > 1 else 1
    settings = Settings(n=blocks * 256 * per_thread * turns, block=256, grid=blocks)
    (result,) = ladder.run([stage], settings, choose_device("sim"))
    scaled = {name: blocks * n for name, n in calibration._per_block(stage, 256, turns).items()}
    assert scaled == result.passes[0].counters
