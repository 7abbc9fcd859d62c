"""What a pass and a failure mean, on inputs at the edges of a type."""

import numpy as np
import pytest

from tests.stages.running import passing, run

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize(
    ("op", "values"), [("sum", [3e38, 3e38, -3e38, -3e38]), ("prod", [1e30, 1e30, 1e-30, 1e-30])]
)
def test_an_overflow_on_the_way_cannot_be_judged(device, op, values):
    data = np.float32(values)
    (finding,) = run(device, 1, op=op, input=data).findings
    assert (finding.kind, "--dtype f64" in finding.fix) == ("unsupported", True)
    passing(device, 1, op=op, input=data, dtype="f64")


@pytest.mark.parametrize(
    "values", [[1e30, 0.5, -1e30], [1, np.nan], [1, np.inf], [1e-40] * 1000, [1.5e308, 1.5e308]]
)
def test_an_answer_that_needs_no_reducing_gets_a_second_opinion(device, values):
    data = np.array(values, np.float64 if values[0] > 1e300 else np.float32)
    assert "a generated input passed too" in passing(device, 8, input=data).notes[-1]


def test_a_signalling_nan_is_a_nan(device):
    passing(device, 3, op="max", input=np.uint32([1, 0x7F800001]).view(np.float32))


def test_a_lost_block_is_beyond_the_tolerance_of_real_data(device):
    data = np.random.default_rng(0).random(2**16, np.float32)
    assert not passing(device, 3, input=data).notes
    (finding,) = run(device, 3, input=data, grid=2**16 // 128 - 1).findings
    assert finding.kind == "wrong-result"


def test_a_loose_tolerance_gets_a_second_opinion(device):
    data = 1e4 + np.random.default_rng(0).standard_normal(2**16, np.float32)
    assert "a generated input passed too" in passing(device, 10, op="var", input=data).notes[-1]
