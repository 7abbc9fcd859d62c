from pathlib import Path

import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import reducelab

KERNELS = Path(__file__).parents[1] / "kernels"
RACY = (KERNELS / "wrong_missing_barrier.cu").read_text(encoding="utf-8")
RIGHT = (KERNELS / "right_whole_program.cu").read_text(encoding="utf-8")


@pytest.fixture
def magic(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell.instance()
    shell.run_line_magic("reload_ext", "reducelab")
    yield lambda line, cell: shell.run_cell_magic("reducelab", line, cell)
    InteractiveShell.clear_instance()


def test_it_checks_by_default_and_counts_lines_as_the_cell_does(magic):
    assert reducelab.check(RACY).findings[0].lines == (9,)
    report = magic("", RACY)
    assert report.findings[0].lines == (10,)
    assert "if (t &lt; half)" in report._repr_html_()


def test_flags_are_the_commands(magic):
    assert magic("", RIGHT).ok
    assert not magic("--op max", RIGHT).ok
    assert magic("explain --n 64K", RIGHT).to_dict()["n"] == 2**16


def test_run_compares_the_cell_with_stages_and_quotes_it(magic):
    report = magic("run 3 --n 4K --device sim", RACY)
    assert [result.ok for result in report] == [True, False]
    assert "tile[t] += tile[t + half]" in repr(report)


def test_trace_traces(magic):
    assert magic("trace", RIGHT).steps


@pytest.mark.parametrize("verb", ["check", "explain", "run", "trace"])
def test_a_compile_error_is_shown_at_its_line(magic, verb):
    shown = repr(magic(verb, RIGHT.replace("data[at]", "dada[at]")))
    assert "cell.cu:13" in shown


@pytest.mark.parametrize("line", ["--blok 3", "--json", "--block many", "--op 'sum", "chek"])
def test_bad_usage_has_no_traceback(magic, line):
    with pytest.raises(UsageError):
        magic(line, RIGHT)
