import sys

import pytest

from reducelab.cli.progress import Progress


def stderr_after(seconds, terminal, monkeypatch, capsys):
    clock = iter([0, seconds])
    monkeypatch.setattr("reducelab.cli.progress.monotonic", lambda: next(clock))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with Progress() as progress:
        progress("[red]\x1b stage 3", 0.5)
    out, err = capsys.readouterr()
    assert not out
    return err


@pytest.mark.parametrize("terminal", [True, False])
def test_short_work_shows_nothing(terminal, monkeypatch, capsys):
    assert stderr_after(0.3, terminal, monkeypatch, capsys) == ""


def test_a_terminal_gets_a_bar_that_is_erased(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    drawn, after = stderr_after(2, True, monkeypatch, capsys).rsplit(r"[red]\x1b stage 3", 1)
    assert "50%" in drawn
    assert after.endswith("\x1b[2K")  # erase the line


def test_a_log_gets_whole_lines(monkeypatch, capsys):
    err = stderr_after(60, False, monkeypatch, capsys)
    assert err.endswith("stage 3\n")
    assert "\r" not in err
