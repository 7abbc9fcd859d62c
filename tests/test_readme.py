"""What the README shows is what the product does."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import reducelab

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
COMMANDS = re.findall(r"(?m)^(reducelab [^#\n]*?) *(?:#.*)?$", README)


def fenced(language):
    return re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_its_commands_work_as_written(command, clone):
    if re.search(r"exec \S+\.cu", command) and sys.platform != "linux":
        pytest.skip("whole CUDA programs need Linux")
    words = [sys.executable, "-m", *shlex.split(command)]
    done = subprocess.run(words, capture_output=True, encoding="utf-8")
    assert done.returncode == (1 if "racy" in command else 0), done.stdout + done.stderr


def test_it_runs_every_example():
    examples = {f"examples/{path.name}" for path in (ROOT / "examples").glob("*.*")}
    assert examples == set(re.findall(r"examples/\S+", "\n".join(COMMANDS)))


def test_its_finding_is_what_check_prints(clone):
    command, _, output = fenced("console").partition("\n")
    assert repr(reducelab.check(command.split()[-1])).startswith(output)


def test_its_python_runs():
    names = {}
    exec(fenced("python"), names)
    np.testing.assert_allclose(names["var"], names["x"].var(axis=1), rtol=1e-5)
    np.testing.assert_allclose(names["softmax"].sum(axis=1), 1, rtol=1e-5)


def test_its_links_lead_somewhere():
    targets = re.findall(r'(?:\]\(|src=")([^)"#]+)', README)
    assert targets and [target for target in targets if not (ROOT / target).exists()] == []
