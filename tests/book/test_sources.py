"""What can be tested without building the book."""

import re

import numpy as np

import reducelab
from reducelab.harness.catalog import stages
from tests.book.pages import BOOK, PAGES, source


def test_every_page_is_in_the_contents():
    files = {path.relative_to(BOOK).with_suffix("").as_posix() for path in BOOK.rglob("*.md")}
    assert {name for name in files if not name.startswith("_build")} == set(PAGES)


def test_every_stage_has_a_chapter():
    assert {f"stages/{stage.number:02}-{stage.name}" for stage in stages()} <= set(PAGES)


def test_the_host_script_runs_under_pycuda(standin, tmp_path):
    files = dict(re.findall(r"(?ms)^%%writefile (\S+)\n(.*?)^```", source("start/pycuda")))
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")

    run = standin.python(files["host.py"], cwd=tmp_path)

    assert run.returncode == 0, run.stderr
    total = np.random.default_rng(0).integers(1, 10, 1_000_003).sum()
    assert re.fullmatch(rf"sum {total}, in [\d.]+ ms; NumPy says {total}\n", run.stdout)
    grids = [call["grid"][0] for call in run.calls if call["call"] == "reduce"]
    assert grids == [3907, 16, 1]


def test_the_python_reference_has_every_function():
    listed = set(re.findall(r"(?m)^\| `(\w+)\(", source("reference/python")))
    assert listed == set(reducelab.__all__) - {"ReducelabError", "load_ipython_extension"}


def test_the_files_that_contributors_are_sent_to_exist():
    folders = (BOOK.parent / name for name in ("reducelab", "tests"))
    paths = [path.as_posix() for folder in folders for path in folder.rglob("*.py")]
    named = re.findall(r"`([a-z_/]+\.py)`", source("reference/contributing"))
    missing = [name for name in named if not any(path.endswith(f"/{name}") for path in paths)]
    assert named and not missing
