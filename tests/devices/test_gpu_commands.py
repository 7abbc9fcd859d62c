"""Whole commands on the GPU device, to a verified result."""

from pathlib import Path

import numpy as np
import pytest


def test_the_stages_are_verified_and_measured(standin):
    run = standin.reducelab(
        "run", 1, 7, 8, 9, "--n", 20_001, "--device", "gpu", "--no-plot", "--json"
    )
    record = run.json()
    assert (record["device"]["kind"], record["timing"]) == ("gpu", "measured")
    assert "Stand-in" in record["device"]["name"]
    for result in record["results"]:
        assert result["ok"]
        assert result["value"] == result["expected"] != 0
        passes = [each["time_us"] for each in result["passes"]]
        assert result["time_us"] == pytest.approx(sum(passes))
    assert [each["grid"] for each in record["results"][0]["passes"]] == [157, 2, 1]
    grids = [call["grid"][0] for call in run.calls if call["call"] == "reduce"]
    assert grids[:6] == [157, 2, 1] * 2


def test_a_struct_argument_and_a_tuple_reach_the_card(standin, tmp_path):
    values = np.random.default_rng(0).normal(size=(3, 70)).astype(np.float32)
    np.save(tmp_path / "x.npy", values)
    words = "run 11 --input x.npy --axis 1 --op argmax --device gpu --no-plot --json"
    (result,) = standin.reducelab(*words.split(), cwd=tmp_path).json()["results"]
    assert result["ok"]
    assert result["value"] == values.argmax(axis=1).tolist()


def test_a_run_gives_back_all_its_memory(standin):
    live = standin.python("""
        import json, reducelab
        from tests.devices.standin.driver import DRIVER
        for n in (0, 1000):
            assert reducelab.run(1, n=n, device="gpu").ok
        print(json.dumps([nbytes for nbytes, _ in DRIVER.allocations.values()]))
    """).json()
    twice_l2 = 2 * 65536
    assert live == [twice_l2]


def test_no_device_ends_in_one_line(standin):
    run = standin.reducelab("run", "--device", "gpu", trouble="no-device")
    assert (run.returncode, run.stdout, run.left) == (2, "", {})
    (line,) = run.stderr.splitlines()
    assert "no CUDA-capable device" in line


def test_a_kernel_with_a_formula_and_scratch_is_measured(standin, tmp_path):
    dots = Path(__file__).parents[1] / "kernels" / "formulas" / "dots.cu"
    words = "--kernel norm_last_block --n 2000 --device gpu --no-plot --json"
    record = standin.reducelab("run", str(dots), *words.split(), cwd=tmp_path).json()
    (result,) = record["results"]
    assert (record["timing"], result["ok"]) == ("measured", True)
    assert result["gbps"] > 0
