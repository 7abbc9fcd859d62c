from dataclasses import asdict

import pytest

from reducelab.devices.choose import choose_device
from reducelab.devices.model.estimate import fitted
from reducelab.devices.model.fit import fit, held_out, mean_errors
from reducelab.harness import calibration, ladder
from reducelab.harness.calibration import samples
from reducelab.harness.settings import Settings


def test_each_card_is_within_15_percent_when_left_out_of_the_fit():
    errors = mean_errors(held_out(samples()))
    assert set(errors) == {"V100", "A100", "RTX 3060", "T4"}
    assert max(errors.values()) < 0.15


def test_leaving_a_card_out_changes_the_fit():
    assert fit(samples(), without="T4") != fit(samples())


def test_the_saved_constants_are_the_fits():
    """After a change to a stage, a counter or the model, run `make model-fit`."""
    assert asdict(fitted()) == pytest.approx(asdict(fit(samples())), rel=0.03)


@pytest.mark.parametrize(("stage", "turns"), [(3, 1), (7, 40)])
def test_scaled_counters_are_those_of_a_whole_simulation(stage, turns):
    blocks, per_thread = 6, 2 if turns > 1 else 1
    settings = Settings(n=blocks * 256 * per_thread * turns, block=256, grid=blocks)
    (result,) = ladder.run([stage], settings, choose_device("sim"))
    scaled = {name: blocks * n for name, n in calibration._per_block(stage, 256, turns).items()}
    assert scaled == result.passes[0].counters
