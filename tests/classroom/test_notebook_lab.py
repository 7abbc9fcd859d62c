"""A lab as a notebook: in a kernel, and at the grader."""

import json
from pathlib import Path

import pytest

import reducelab
from reducelab.cli.magic import run_cell
from tests.classroom.samples import PACK, solved, started, write

FILE = "04_sequential.cu"
MAGIC = "%%reducelab exercise sequential\n"
NOTEBOOK = Path("lab/exercises.ipynb")


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


def cell_of(path):
    sources = ("".join(cell["source"]) for cell in json.loads(path.read_bytes())["cells"])
    return next(source for source in sources if source.startswith(MAGIC))


def test_a_cell_is_checked_hinted_and_explained_with_no_folder(cli):
    cli("exercise", "init", "lab", "--notebook")
    assert not list(Path("lab").glob("*.cu"))
    code = cell_of(NOTEBOOK).removeprefix(MAGIC)
    report = run_cell("exercise sequential", code)
    assert (report.ok, report.score, report.explanation) == (False, 0, [])
    shown = [run_cell("exercise 4 --hint", code).hints for _ in range(2)]
    assert shown == [PACK.find("4").hints[:1], PACK.find("4").hints[:2]]
    explained = repr(run_cell("exercise 4 --explain", code))
    assert "div  bank" in explained
    assert "grid=card" not in explained
    assert run_cell("exercise 4", solved("4")).ok


def test_a_finding_is_at_the_cells_own_line(cli):
    code = solved("4").rstrip().removesuffix("}") + "oops <b>; }\n"
    report = run_cell("exercise 4 --explain", code)
    assert report.findings[0].lines == (code.count("\n") + 1,)
    assert "<b>" not in report._repr_html_()


@pytest.mark.parametrize("line", ["", "check", "--block 256"])
def test_a_starter_under_the_plain_magic_is_not_told_that_it_is_fine(cli, line):
    for code in started("4"), started("4")[started("4").index("// reducelab:") :]:
        assert run_cell(line, code).marked.mark.untouched


def test_check_sends_a_starter_on_to_its_exercise():
    assert "`reducelab exercise check 4`" in repr(reducelab.check(started("4")))


def test_a_folders_notebook_is_checked_and_reset(cli, monkeypatch):
    cli("exercise", "init", "lab", "--notebook", "--solutions")
    before = NOTEBOOK.read_bytes()
    assert "Wrote 0 " in cli("exercise", "init", "lab", "--notebook").out
    assert reducelab.exercise(4, folder="lab").ok
    monkeypatch.chdir("lab")
    cli("exercise", "reset", "4")
    assert Path("exercises.ipynb.1.bak").read_bytes() == before
    assert reducelab.exercise(4).marked.mark.untouched
    assert reducelab.exercise(3).ok


def test_reset_restores_the_cells_that_write_a_file(cli, monkeypatch):
    cli("exercise", "init", "lab", "--notebook")
    NOTEBOOK.write_text(notebook(f"%%writefile {FILE}\n{solved('4')}", f"%%writefile -a {FILE}\n;"))
    monkeypatch.chdir("lab")
    cli("exercise", "reset", "4")
    assert reducelab.exercise(4).marked.mark.untouched
    assert not Path(FILE).exists()


def test_notebooks_are_graded_and_never_run(cli, tmp_path):
    top, rest = solved("4").split("__global__", 1)
    python = "open('ran', 'w')"
    files = {
        "magic.ipynb": notebook(python, MAGIC + solved("4")),
        "windows.IPYNB": "\ufeff" + notebook((MAGIC + solved("4")).replace("\n", "\r\n")),
        "stray.cu": "",
        "pasted.ipynb": notebook("%%reducelab\n" + solved("4")),
        "renamed.ipynb": notebook("%%writefile kernel.cu\n" + solved("4")),
        "written.ipynb": notebook(
            f"%%writefile {FILE}\nan earlier try",
            "%%writefile nothing.h\n#define NOTHING",
            f'%%writefile "./{FILE}"\n#include "nothing.h"\n{top}NOTHING',
            f"%%writefile -a {FILE}\n__global__{rest}",
        ),
        "both/lab.ipynb": notebook(MAGIC + solved("4")),
        f"both/{FILE}": started("4"),
        "torn.ipynb": notebook(MAGIC + solved("4"), MAGIC + "other"),
        "cut.ipynb": notebook(MAGIC + solved("4"))[:99],
    }
    write(tmp_path / "class", files)
    graded = {s["name"]: s for s in cli("grade", "class", "--only", "4", "--json").json["students"]}
    assert [name for name, each in graded.items() if each["score"] != 10] == ["cut", "torn"]
    assert len(graded) == 8
    assert graded["torn"]["exercises"][0]["status"] == "ambiguous"
    assert "is not a notebook" in graded["cut"]["notes"][1]
    assert graded["written"]["unused"] == [f"written.ipynb/{FILE} before cell 3"]
    assert not Path("ran").exists()


def test_explaining_a_prediction_does_not_answer_it():
    for code, shown in (started("26"), False), (solved("26"), True):
        assert ("div  bank" in repr(reducelab.exercise(26, code, explain=True))) == shown
