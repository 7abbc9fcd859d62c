import errno
import os
import subprocess
import sys

import pytest

import reducelab
from reducelab.cli.app import COMMANDS
from reducelab.cli.exits import status_of
from reducelab.errors import CompileError, ReducelabError
from reducelab.findings import Finding

LIST_MODULES = """
import sys
from reducelab.cli import main
status = main(sys.argv[1:])
print(*sys.modules, file=sys.stderr)
sys.exit(status)
"""


def modules_loaded_by(*words):
    command = [sys.executable, "-c", LIST_MODULES, *words]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize("word", ["--help", "list"])
def test_help_and_list_load_nothing_heavy(word):
    loaded = modules_loaded_by(word)
    assert "typer" in loaded
    heavy = {"numpy", "matplotlib", "cuda", "tree_sitter", "rich", "reducelab.compiler.ptx"}
    assert not loaded & heavy


def test_a_run_with_no_plot_loads_nothing_for_drawing():
    loaded = modules_loaded_by("run", "3", "--n", "100", "--device", "sim", "--no-plot")
    assert "numpy" in loaded
    assert not loaded & {"matplotlib", "PIL", "pygments", "IPython"}


def test_no_arguments_lists_every_command(cli):
    finished = cli()
    assert finished.status == 0
    assert all(f"\n  {name} " in finished.out for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(cli, name):
    assert cli(name, "--help").out.startswith(f"Usage: reducelab {name}")


def test_version(cli):
    assert cli("--version") == (0, f"reducelab {reducelab.__version__}\n", "")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["rn"], "Did you mean 'run'"),
        (["run", "--blok", "1"], "--block"),
        (["run", "--block", "many"], "--block"),
        (["show"], "STAGE"),
    ],
)
def test_a_usage_error_is_one_line(cli, words, cause):
    assert cause in cli(*words).complaint


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (ReducelabError("no \x1b[2J\ngood"), 2, r"reducelab: no \x1b[2J good"),
        (MemoryError(), 2, "out of memory"),
        (OSError(errno.EACCES, "Permission denied", "a.cu"), 2, "a.cu: Permission denied"),
        (KeyboardInterrupt(), 130, "interrupted"),
        (CompileError([Finding("compile-error", (), "no ;")]), 1, "compile-error: no ;"),
    ],
)
def test_an_error_becomes_a_status_and_one_line(cli, monkeypatch, error, status, said):
    def fail():
        raise error

    monkeypatch.setattr("reducelab.devices.card.built_in_cards", fail)
    finished = cli("list")
    (line,) = finished.err.splitlines()
    assert finished.status == status
    assert said in line


def test_a_kernel_that_cannot_be_judged_is_not_called_wrong():
    unsupported, race = Finding("unsupported", (), ""), Finding("race", (), "")
    assert [status_of(f) for f in ([], [unsupported], [unsupported, race])] == [0, 2, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe as EINVAL")
def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "reducelab", "show", "1"]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (141, b"")


def test_every_public_name_loads():
    assert all(callable(getattr(reducelab, name)) for name in reducelab.__all__)
    assert set(reducelab.__all__) <= set(dir(reducelab))
    assert not hasattr(reducelab, "nothing")
