from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from reducelab.report.report import Report
from tests.report.samples import record, result, sweep, wrong

results = st.builds(
    result,
    stage=st.sampled_from([None, 1, 11]),
    time_us=st.floats(0.5, 1e9),
    n=st.sampled_from([0, 1, 2**22, 2**40 + 1]),
    name=st.text(min_size=1, max_size=60),
    counters=st.fixed_dictionaries(
        {"warp_instructions": st.integers(1, 10**6), "bank_conflicts": st.integers(0, 10**12)}
    ),
)


def row(report, start):
    return next(line for line in repr(report).splitlines() if line.startswith(start)).split()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(results, min_size=1, max_size=12), st.booleans())
def test_tables_fit_80_cell_len(results, one_size):
    if one_size:
        results = [replace(each, n=2**22) for each in results]
    tables = repr(Report(record(*results))).split("\n\n")[1:-1]
    assert max(cell_len(line) for table in tables for line in table.splitlines()) <= 80


def test_speed_ups_pass_over_a_wrong_kernel():
    report = Report(record(result(1, 400.0), result(2, 200.0), wrong(), result(3, 100.0)))
    assert row(report, "3 seq")[2:] == ["ok", "100", "us", "168", "52%", "2.00x", "4.00x"]
    assert row(report, "mine.cu") == ["mine.cu", "WRONG", *"-----", "race"]


def test_it_says_where_its_figures_come_from():
    modelled = " ".join(repr(Report(record(result()))).split())
    assert "simulator, because you asked for it. Times are modelled for the T4" in modelled
    measured = repr(Report(record(result(spread_us=2.0), timing="measured")))
    assert "measured on the T4" in measured
    assert "interquartile range is 2.0%" in measured
    assert "modelled" not in measured


def test_a_tolerance_is_stated():
    assert "exactly equal to the reference, 42" in repr(Report(record(result())))
    assert "tolerance of 0.125" in repr(Report(record(result(tolerance=0.125))))


def test_a_row_that_did_another_job_says_so():
    report = Report(record(result(), result(None, dtype="i32", block=256)))
    assert "mine.cu: sum of 4,194,304 i32, blocks of 256." in repr(report)


def test_a_sweep_reports_a_fault_once():
    text = repr(Report(record(*sweep(), wrong(2**10), wrong(2**12))))
    assert text.count("WRONG") == 2
    assert text.count("race:") == 1


def test_findings_quote_the_file_as_it_was_when_it_ran(tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text("int before;\n")
    report = Report(record(wrong(path=str(path))))
    path.write_text("int after;\n")
    assert "1 | int before;" in repr(report)


def test_a_notebook_gets_a_table_and_a_plot_with_names_as_text():
    page = Report(record(result(None, name="<script>.cu"), card="<b>"))._repr_html_()
    assert "<table>" in page
    assert "data:image/png;base64," in page
    assert "<script>" not in page
    assert "<b>" not in page
