"""`reducelab exercise`, for students and for those who write packs."""

import json
from pathlib import Path

import pytest

from tests.classroom.samples import PACK, solved, started, write

FILE = Path("04_sequential.cu")


@pytest.fixture
def lab(cli, monkeypatch):
    assert cli("exercise", "init", "lab").status == 0
    monkeypatch.chdir("lab")
    return lambda *words: cli("exercise", *words)


def test_init_adds_what_is_missing_and_overwrites_nothing(lab):
    assert len(list(Path().glob("*.cu"))) == len(PACK.exercises) >= 16
    FILE.write_text("mine")
    Path("03_strided.cu").rename("02_strided.cu")  # as if an earlier version had numbered it so
    Path("01_first_tree.cu").unlink()
    assert "Wrote 1 model answer " in lab("init", ".", "--solutions").out
    assert FILE.read_text() == "mine"
    assert not Path("03_strided.cu").exists()
    assert Path("01_first_tree.cu").read_text() == solved("1")


def test_a_file_moved_to_a_subfolder_gets_no_rival(lab):
    moved = write(Path("done"), {FILE.name: "mine"}) / FILE
    FILE.unlink()
    assert "Wrote 0 " in lab("init", ".").out
    assert str(moved) in lab("reset", "4").out
    assert (moved.read_text(), FILE.exists()) == (started("4"), False)
    assert Path(f"{moved}.1.bak").read_text() == "mine"


def test_reset_keeps_every_version(lab):
    for version in "first", "second":
        FILE.write_text(version)
        assert ".bak" in lab("reset", "sequential").out
    lab("reset", "4")
    assert [path.read_text() for path in sorted(Path().glob("*.bak"))] == ["first", "second"]
    assert FILE.read_text() == started("4")


def test_hints_come_one_at_a_time_and_outlast_init(lab):
    assert lab("hint", "Sequential").out.count("Hint") == 1
    lab("init", ".")
    assert [lab("hint", FILE).out.count("Hint") for _ in range(3)] == [2, 3, 3]


def test_check_fails_then_passes_and_list_follows(lab, forget):
    def status():
        return lab("list", "--json").json["exercises"][3]["status"]

    failed = lab("check", "4")
    assert (failed.status, status()) == (1, "over-budget")
    assert "Why it worked" not in failed.out
    FILE.write_text(solved("4"))
    assert status() is None
    passed = lab("check", "4")
    assert (passed.status, status()) == (0, "passed")
    assert "Why it worked" in passed.out
    assert lab("check", "4", "--json").json["ok"]


def test_a_folder_from_a_later_version_or_a_damaged_one_is_refused(lab):
    state = Path(".reducelab/state.json")
    state.write_text(json.dumps({"format": 2}))
    assert "upgrade" in lab("list").complaint
    state.write_text("{")
    assert "damaged" in lab("list").complaint


def test_outside_a_folder_it_says_how_to_make_one(cli):
    assert "exercise init" in cli("exercise", "check").complaint


def test_watch_checks_each_save_until_all_pass(cli, monkeypatch):
    cli("exercise", "new-pack", "pack", "--only", "4")
    cli("exercise", "init", "lab", "--pack", "pack")
    assert not list(Path("lab").rglob("solution.cu"))
    monkeypatch.chdir("lab")
    saves = iter([FILE.read_text(), "__global__ oops", solved("4")])
    monkeypatch.setattr("reducelab.cli.exercise.sleep", lambda _: FILE.write_text(next(saves)))
    done = cli("exercise", "watch")
    verdicts = [line for line in done.out.splitlines() if line.startswith("04_sequential: ")]
    assert (done.status, len(verdicts), verdicts[-1]) == (0, 3, "04_sequential: passed")


OWN = """
title = "The least of each row"
task = "Find it."
launch = "op=min block=32"
dtype = "i32"
rows_per_block = 1
sizes = [[1, 1], [3, 40]]
measure = [4, 64]
starter_fails = "compile-error"
[rubric]
technique = 0.5
"""
ROW_MIN = """
__global__ void least(const int* in, int* out, int rows, int columns) {
    int mine = INT_MAX;
    for (int k = threadIdx.x; k < columns; k += 32) mine = min(mine, in[blockIdx.x * columns + k]);
    for (int gap = 16; gap; gap /= 2) mine = min(mine, __shfl_down_sync(~0u, mine, gap));
    if (threadIdx.x == 0) out[blockIdx.x] = mine;
}
"""


@pytest.fixture
def own_pack(tmp_path):
    files = {
        "pack.toml": '\ufeffformat = 1\r\nname = "Ours"\r\n',
        "01_row_min/exercise.toml": OWN,
        "01_row_min/starter.cu": ROW_MIN.replace("INT_MAX", "TODO"),
        "01_row_min/solution.cu": ROW_MIN,
    }
    return write(tmp_path / "pack", files)


def test_an_instructors_own_pack_is_verified_and_graded(cli, own_pack):
    assert cli("exercise", "verify", own_pack).status == 0
    cli("exercise", "init", "class/ann", "--pack", own_pack, "--solutions")
    assert cli("grade", "class", "--pack", own_pack, "--json").json["students"][0]["score"] == 5.5

    write(own_pack, {"01_row_min/starter.cu": ROW_MIN})
    write(own_pack, {"01_row_min/solution.cu": ROW_MIN.replace("INT_MAX", "0")})
    done = cli("exercise", "verify", own_pack)
    assert done.status == 1
    assert "the starter should fail on compile-error, but passes" in done.out
    assert "the solution does not pass" in done.out


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("title", "titel", "did you mean title"),
        ("[rubric]\ntechnique", "[budget]\nbank_conflict", "did you mean bank_conflicts"),
        ("0.5", "-1", "[rubric]: technique: expected a number >= 0"),
        ("block=32", "block=0", "block cannot be"),
        ("block=32", "", "must give block"),
        ("[4, 64]", "256", "[rows, columns]"),
        ('"Find it."', '"Find it.', "not TOML"),
    ],
)
def test_a_mistake_in_a_pack_is_named(cli, own_pack, right, wrong, cause):
    write(own_pack, {"01_row_min/exercise.toml": OWN.replace(right, wrong)})
    assert cause in cli("exercise", "verify", own_pack).complaint


def test_values_that_would_wrap_round_are_refused(cli, own_pack):
    write(own_pack, {"01_row_min/exercise.toml": "values = [[0, 2147483648]]" + OWN})
    assert "i32 cannot hold" in " ".join(cli("exercise", "verify", own_pack).out.split())


def test_another_pack_does_not_take_over_a_folder(lab, own_pack):
    assert "choose another folder" in lab("init", ".", "--pack", own_pack).complaint
    lab("new-pack", "../copy", "--only", "4")
    assert "choose another folder" in lab("init", ".", "--pack", "../copy").complaint
    assert "not empty" in lab("new-pack", ".").complaint
