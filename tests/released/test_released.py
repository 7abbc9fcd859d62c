"""What version 0.1.0 stored still opens whole.

That version wrote the files beside this one, so never edit or regenerate them. In the records, only
the folder in which it was installed has been replaced.
"""

import json
import shutil
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest

from reducelab.classroom.folder import open_folder
from reducelab.classroom.pack import load_pack
from reducelab.devices.card import load_card
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import find_op
from reducelab.harness.layout import lay_out
from reducelab.harness.records import load_record
from reducelab.optimize import stored_tunings
from reducelab.report.report import Report
from tests.cli.conftest import cli as cli

HERE = Path(__file__).parent


def assert_keeps(opened, stored):
    """Everything that was stored is there. Later versions may add keys."""
    if isinstance(stored, dict):
        for key in stored:
            assert_keeps(opened[key], stored[key])
    elif isinstance(stored, list):
        for pair in zip(opened, stored, strict=True):
            assert_keeps(*pair)
    else:
        assert opened == stored


@pytest.mark.parametrize("name", ["run.json", "rows.json", "sweep.json"])
def test_a_record(name):
    record = load_record(HERE / name)
    assert_keeps(record.to_dict(), json.loads((HERE / name).read_bytes()))
    assert record.cache == "cold"
    assert record.results[0].name in repr(Report(record))


def test_a_card_file():
    path = HERE / "card.toml"
    assert_keeps(asdict(load_card(path)), tomllib.loads(path.read_text()))


def test_a_stored_tuning(monkeypatch):
    monkeypatch.setattr(stored_tunings, "user_config_path", lambda *_, **__: HERE)
    op = find_op("sum", DTYPES["f32"])
    choice = stored_tunings.look_up(load_card("t4"), op, lay_out(0, 4, (2**20,)))
    assert_keeps(asdict(choice), {"block": 512, "loads": 2, "grid": 80, "factor": 512})


def test_a_pack():
    pack = load_pack(HERE / "pack")
    assert (pack.name, [each.number for each in pack.exercises]) == ("Week 3", [4, 7, 19])
    for exercise in pack.exercises:
        text = (pack.path / exercise.stem / "exercise.toml").read_text()
        stored = tomllib.loads(text)
        assert exercise.launch_words == stored.pop("launch")
        for key in ("task", "why"):
            stored[key] = " ".join(stored[key].split())
        stored["hints"] = [" ".join(hint.split()) for hint in stored["hints"]]
        if not exercise.rows_per_block and "measure" in stored:
            stored["measure"] = [stored["measure"]]
        assert_keeps(asdict(exercise), stored)
        assert exercise.budget["atomic_lanes"] == 32


def test_an_exercise_folder_keeps_its_hints_and_its_marks(cli, tmp_path, monkeypatch):
    path = shutil.copytree(HERE / "folder", tmp_path / "folder")
    folder = open_folder(path)
    assert (folder.pack.name, folder.hints_shown) == ("Week 3", {"sequential": 2, "row_sum": 1})
    assert len(folder.answers()) == 3
    monkeypatch.chdir(path)
    assert cli("exercise", "check", "4", "--json").json["ok"]
    assert "My first try" in (path / "04_sequential.cu.1.bak").read_text()
