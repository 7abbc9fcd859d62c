import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.report.samples import result

SMALL = ("--device", "sim", "--n", "5000", "--no-plot")
RACY = """__global__ void total(const float* in, float* out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[blockIdx.x] = in[i];  // 归约 [red]
}
"""
SERIAL = """__global__ void total(const float* in, float* out, int n) {
    float sum = 0;
    for (int i = threadIdx.x; i < n; i += blockDim.x) sum += in[i];
    atomicAdd(out, sum);
}
"""


def stop_after_one_result(monkeypatch, error):
    def run(*_):
        yield result()
        raise error

    monkeypatch.setattr("reducelab.harness.ladder.run", run)


def test_the_ladder_names_what_each_step_is_about(cli):
    finished = cli("run", "--device", "sim", "--n", "512K")
    rows = [line for line in finished.out.splitlines() if "  ok  " in line]
    changes = ["divergence", "bank conflicts", "idle lanes", "barriers", "instructions"]
    for row, change in zip(rows[1:], [*changes, "idle lanes"], strict=True):
        assert f" {change} -" in row
    assert finished.status == 0
    assert "modelled" in finished.out
    assert "Nsight Compute" in finished.out
    assert finished.out.isascii()
    assert "\x1b" not in finished.out
    assert max(map(len, finished.out.splitlines())) <= 80
    assert Path("bandwidth.png").read_bytes().startswith(b"\x89PNG")


def test_json_is_the_only_output_and_is_what_is_saved(cli):
    flags = ("--dtype", "i32", "--op", "max", "--block", 64, "--card", "a100")
    finished = cli("run", 1, "cascade", *SMALL, *flags, "--json", "--save", "r.json")
    document = finished.json
    assert document == json.loads(Path("r.json").read_text())
    assert (document["timing"], document["device"]["name"]) == ("modelled", "A100")
    assert [(r["stage"], r["dtype"], r["op"], r["block"]) for r in document["results"]] == [
        (1, "i32", "max", 64),
        (7, "i32", "max", 64),
    ]
    assert not Path("bandwidth.png").exists()


def test_an_input_file_is_reduced(cli):
    np.save("x.npy", np.arange(100, dtype=np.int32))
    finished = cli("run", 3, "--input", "x.npy", "--device", "sim", "--no-plot", "--json")
    assert finished.json["results"][0]["value"] == 4950


@pytest.mark.parametrize(
    ("flags", "stages"),
    [(["--op", "argmax", "--n", 500], [10]), (["--shape", "8,100", "--axis", "-1"], [11])],
)
def test_with_no_stage_named_it_runs_one_that_can(cli, flags, stages):
    finished = cli("run", *flags, "--device", "sim", "--no-plot", "--json")
    assert finished.status == 0
    assert [each["stage"] for each in finished.json["results"]] == stages


def test_no_predicate_shows_the_race(cli):
    flags = ("--shape", "8,100", "--axis", 1, "--factor", 32, "--no-predicate")
    finished = cli("run", 11, *flags, "--device", "sim", "--no-plot")
    assert finished.status == 1
    assert "\nrace: " in finished.out


def test_flags_say_how_to_launch_a_file(cli):
    Path("mine.cu").write_text(SERIAL)
    finished = cli("run", "mine.cu", *SMALL, "--grid", 1, "--output", "total", "--json")
    assert finished.status == 0
    assert [each["grid"] for each in finished.json["results"][0]["passes"]] == [1]


def test_a_wrong_kernel_is_quoted_under_the_table_even_on_an_ascii_console(tmp_path):
    (tmp_path / "mine.cu").write_text(RACY, encoding="utf-8")
    finished = subprocess.run(
        [sys.executable, "-m", "reducelab", "run", "3", "mine.cu", *SMALL],
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        encoding="ascii",
    )
    assert (finished.returncode, finished.stderr) == (1, "")
    assert "--> mine.cu:3" in finished.stdout
    assert r"3 | if (i < n) out[blockIdx.x] = in[i];  // \u5f52\u7ea6 [red]" in finished.stdout


@pytest.mark.parametrize(
    "words",
    [
        ["99"],
        ["missing.cu"],
        ["--n", "lots"],
        ["--block", "100"],
        ["--dtype", "f128"],
        ["--op", "median"],
        ["--card", "voodoo"],
        ["--device", "tpu"],
        ["--input", "missing.npy"],
        ["--plot", "bandwidth.gif"],
        ["--plot", str(Path("nowhere", "bandwidth.png"))],
        ["--save", "mine.cu"],
    ],
    ids=" ".join,
)
def test_bad_usage_is_one_line_that_names_the_cause(cli, words):
    finished = cli("run", "--device", "sim", *words)
    assert words[-1] in finished.complaint
    assert not finished.out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2)])
def test_what_had_finished_is_printed_and_saved(cli, monkeypatch, error, status):
    stop_after_one_result(monkeypatch, error)
    finished = cli("run", *SMALL, "--json", "--save", "r.json")
    assert (finished.status, len(finished.err.splitlines())) == (status, 1)
    assert len(finished.json["results"]) == 1
    assert json.loads(Path("r.json").read_text()) == finished.json
    assert "1 interleaved" in cli("run", *SMALL).out


def test_ctrl_c_while_compiling_still_prints_one_document(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("reducelab.harness.ladder.run", interrupt)
    finished = cli("run", *SMALL, "--json")
    assert (finished.status, finished.json["results"]) == (130, [])


def test_a_plot_that_fails_late_loses_no_result(cli, monkeypatch):
    def run(*_):
        yield result()
        Path("plots").rmdir()

    Path("plots").mkdir()
    monkeypatch.setattr("reducelab.harness.ladder.run", run)
    finished = cli("run", "--device", "sim", "--json", "--plot", "plots/a.png")
    assert "cannot write" in finished.complaint
    assert len(finished.json["results"]) == 1


def test_sweep_ends_on_the_last_size(cli):
    finished = cli("sweep", 3, "--device", "sim", "--from", 100, "--to", "1K", "--json")
    assert [each["n"] for each in finished.json["results"]] == [100, 400, 1024]
    assert Path("sweep.png").exists()


def test_sweep_refuses_a_backward_range(cli):
    assert "from 4M to 1K" in cli("sweep", "--from", "4M", "--to", "1K").complaint


def test_an_answer_that_was_not_checked_is_not_called_equal(cli, tmp_path):
    path = tmp_path / "odd.cu"
    path.write_text(
        "// reducelab: computes=unknown block=32 grid=1\n"
        "__global__ void odd(const float* in, float* out, int n) {\n"
        "    if (threadIdx.x == 0) out[0] = sinf(in[0]) * n;\n}\n"
    )
    out = cli("run", path, "--n", 1000, "--no-plot").out
    assert "no reference to compare with" in out
    assert "equal" not in out
