"""Formulas, op files, predictions and host code as exercises."""

from pathlib import Path

import pytest

from tests.classroom.samples import PACK, mark_code, write

ABSMAX = """
__device__ Acc identity() { return 0; }
__device__ Acc map(In x) { return fabsf(x); }
__device__ Acc combine(Acc a, Acc b) { return fmaxf(a, b); }
"""
KERNEL = """
__global__ void scale(int count, float* peaks, const float* values) {
    int i = blockIdx.x * 32 + threadIdx.x;
    float mine = i < count ? fabsf(values[i]) : 0;
    for (int gap = 16; gap; gap /= 2) mine = fmaxf(mine, __shfl_down_sync(~0u, mine, gap));
    if (threadIdx.x == 0) peaks[blockIdx.x] = mine;
}
"""


@pytest.mark.parametrize(
    ("launch", "answer"),
    [
        ("op=absmax.cuh", KERNEL),
        ('computes="peaks = absmax.cuh(values[count])"', KERNEL),
        ('computes="peaks = max(abs(values[count]))"', KERNEL),
        ("op=max", KERNEL.replace("fabsf(values[i]) : 0", "values[i] : -INFINITY")),
    ],
)
def test_an_exercise_takes_any_signature(cli, tmp_path, launch, answer):
    toml = f"""title = "Scale"\ntask = "Find it."\nlaunch = '{launch} block=32'\nmeasure = 256
        sizes = [1, 33, 200]\nstarter_fails = "wrong-result"\n"""
    files = {"exercise.toml": toml, "solution.cu": answer, "starter.cu": answer.replace("16", "0")}
    files |= {"absmax.cuh": ABSMAX} if "cuh" in launch else {}
    write(tmp_path / "pack/01_scale", files)
    write(tmp_path, {"pack/pack.toml": 'format = 1\nname = "Ours"\nmarking = "improvement"'})
    verified = cli("exercise", "verify", "pack")
    assert verified.status == 0, verified.out
    cli("exercise", "init", "class/ann", "--pack", "pack", "--solutions")
    (ann,) = cli("grade", "class", "--pack", "pack", "--json").json["students"]
    assert (ann["score"], ann["unused"]) == (10, [])


def test_a_formulas_parameters_must_keep_their_types():
    code = PACK.solution(PACK.find("dot_product")).replace("float", "int")
    assert mark_code("dot_product", code).status == "refused"


@pytest.mark.parametrize(
    ("barriers", "stores", "score"),
    [("8", "55  // by hand", 10), ("8.0", "6 * 8 + 7", 10), ("8", "56", 5), ("eight", "", 0)],
)
def test_predictions_are_marked_against_the_simulator(barriers, stores, score):
    exercise = PACK.find("predict_barriers")
    code = exercise.starter.replace("= ?", f"= {barriers}", 1).replace("= ?", f"= {stores}", 1)
    mark = mark_code(exercise.name, code.replace("__syncthreads();", ""))
    assert mark.score(exercise) == score
    assert ("55" in mark.message) == (score == 10)


@pytest.mark.parametrize("script", PACK.practice)
def test_host_practice_runs_through_exec(cli, script):
    cli("exercise", "init", "lab")
    cli("exercise", "init", "done", "--solutions")
    assert cli("exec", Path("lab", script)).status == 1
    done = cli("exec", Path("done", script), "--json").json
    assert done["ok"], done
    assert done["output"].startswith("Right")


def test_nothing_but_exec_runs_host_code(cli, tmp_path, monkeypatch):
    cli("exercise", "init", "class/ann")
    script = PACK.practice[0]
    write(tmp_path, {f"class/ann/{script}": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    assert cli("grade", "class", "--only", "4").status == 0
    monkeypatch.chdir("class/ann")
    assert f"reducelab exec {script}" in cli("exercise", "check", "grid").complaint
    assert not (tmp_path / "ran").exists()
