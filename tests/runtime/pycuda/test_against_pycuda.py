"""The scripts in portable/ must print the same under this front as under the real PyCUDA."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import reducelab

SCRIPTS = sorted(Path(__file__).with_name("portable").glob("*.py"))
each_script = pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)


@pytest.fixture
def simulated(script, capsys):
    with reducelab.simulate_pycuda() as simulation:
        runpy.run_path(str(script))
    assert simulation.ok and simulation.launches
    return capsys.readouterr().out


@each_script
def test_on_the_stand_in_driver(script, simulated, standin):
    real = standin.run([sys.executable, script])
    assert (real.returncode, real.stdout) == (0, simulated), real.stderr


@each_script
def test_on_a_card(script, simulated, device):
    if device.kind != "gpu":
        pytest.skip("needs a card")
    real = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (real.returncode, real.stdout) == (0, simulated), real.stderr
