from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from reducelab.report.table import Table
from reducelab.report.text import (
    Span,
    clip,
    paragraph,
    to_ansi,
    to_html,
    to_plain,
)
from reducelab.report.wording import amount, duration, rounded

quick = settings(derandomize=True, max_examples=60, deadline=None)


def test_escape_codes_and_markup_stay_text():
    line = [["\x1b[2J[red]<b>\u202e"]]
    assert to_ansi(line) == to_plain(line) == r"\x1b[2J[red]<b>\u202e"
    assert "&lt;b&gt;" in to_html(line)


def test_a_paragraph_hangs_from_its_label():
    first, second = to_plain(paragraph("word " * 20, label="fix: ")).splitlines()
    assert first.startswith("fix: word")
    assert second.startswith("     word")
    assert len(first) <= 80


@quick
@given(st.text(), st.integers(3, 40))
def test_clipped_text_fits(text, width):
    assert cell_len(clip(text, width)) <= width


def test_clipping_keeps_both_ends():
    assert clip("reduction_attempt_2.cu", 13) == "reduc..._2.cu"


def test_a_table_aligns_wide_characters_and_leaves_no_trailing_space():
    table = Table(["name", "n", "note"], "<><", [["归约", "1", ""], ["a", "200", Span("x", "bad")]])
    assert to_plain(table.lines()).splitlines() == [
        "name    n  note",
        "---------------",
        "归约    1",
        "a     200  x",
    ]


@quick
@given(st.floats(0.1, 99_000))
def test_rounded_figures_are_short_and_close(value):
    assert len(rounded(value)) <= 5
    assert abs(float(rounded(value)) - value) <= max(0.005 * value, 0.00501)


def test_units_change_where_rounding_would_add_a_figure():
    assert [duration(t) for t in (999.4, 999.6, 2.5e6)] == ["999 us", "1.00 ms", "2.50 s"]
    assert [amount(n) for n in (999, 32768, 999_999)] == ["999", "32.8k", "1.00M"]
