import os
import sys

import numpy as np
import pytest

from reducelab.api.targets import entries
from reducelab.errors import ReducelabError
from reducelab.harness import ladder
from reducelab.harness.settings import Settings


def run(device, *targets, **options):
    settings = Settings(**options)
    return list(ladder.run(entries(targets, settings), settings, device))


def test_cub_is_verified_and_timed_beside_a_stage(device):
    if "STANDIN_LOG" in os.environ or (device.kind == "sim" and sys.platform != "linux"):
        pytest.skip("CUB needs the CUDA runtime: a real card's, or the simulator's on Linux")
    data = np.arange(3_000_001, dtype=np.int32)  # its sum needs 64 bits
    ours, cub = run(device, 9, "CUB", input=data)
    assert (cub.name, cub.ok, cub.value) == ("cub", True, int(data.sum(dtype=np.int64)))
    assert ours.ok and cub.gbps == pytest.approx(data.nbytes / cub.time_us / 1e3)
    assert device.kind == "gpu" or len(cub.passes) == 2


@pytest.mark.parametrize("options", [{"op": "var"}, {"dtype": "f16"}, {"shape": (4, 8), "axis": 1}])
def test_what_the_rung_cannot_do_is_refused_before_anything_runs(device, options):
    with pytest.raises(ReducelabError, match="cub takes the sum, min or max"):
        run(device, "cub", **options)
