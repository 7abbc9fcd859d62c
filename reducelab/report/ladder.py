"""The tables of a ladder and of a sweep, and the sentences that go under them."""

from collections.abc import Sequence
from typing import Any

from reducelab.harness.records import Record, Result
from reducelab.harness.sizes import format_size
from reducelab.report.counter_changes import step_change
from reducelab.report.table import Table
from reducelab.report.text import WIDTH, Span, clip
from reducelab.report.wording import (
    DIVERGENCE_NOTE,
    duration,
    kernel_labels,
    percent,
    reduction_phrase,
    rounded,
    verdict,
)

_HEADINGS = ("stage", "verdict", "time", "GB/s", "peak", "step", "total", "what changed")
_LONGEST_HEADING = 24


def is_sweep(record: Record) -> bool:
    return len({result.n for result in record.results}) > 1


def ladder_table(record: Record) -> Table:
    """A row for each kernel. Speed-ups are over the last row with a time, and over the first."""
    figures: list[list[Span | str]] = []
    timed: list[Result] = []
    for result in record.results:
        figures.append([verdict(result), *_figures(result, timed, record.device.bandwidth_gbs)])
        if result.time_us:
            timed.append(result)

    room = WIDTH - sum(width + 1 for width in Table(_HEADINGS[1:], "", figures).widths())
    labels = [clip(label, room) for label in kernel_labels(record.results)]
    rows = [[label, *cells] for label, cells in zip(labels, figures, strict=True)]
    return Table(_HEADINGS, "<<>>>>><", rows)


def _figures(result: Result, earlier: list[Result], peak: float | None) -> list[Span | str]:
    if not result.time_us:
        return [*["-"] * 5, Span(result.findings[0].kind, "bad") if result.findings else ""]
    gbps = result.gbps or 0
    cells = [duration(result.time_us), rounded(gbps), percent(gbps / peak) if peak else "-"]
    if not earlier:
        return [*cells, "", "", ""]
    step, total = ((base.time_us or 0) / result.time_us for base in (earlier[-1], earlier[0]))
    change = step_change(earlier[-1], result)
    return [*cells, f"{rounded(step)}x", f"{rounded(total)}x", Span(str(change or ""), "accent")]


def sweep_tables(record: Record) -> list[Table]:
    """GB/s, with a row for each size and a column for each kernel, as many as fit at a time."""
    labels = kernel_labels(record.results)
    headings = {
        label: clip(label, _LONGEST_HEADING) if result.stage is None else str(result.stage)
        for label, result in zip(labels, record.results, strict=True)
    }
    cells: dict[tuple[str, int], Span | str] = {
        (label, result.n): rounded(result.gbps or 0) if result.ok else verdict(result)
        for label, result in zip(labels, record.results, strict=True)
    }
    sizes = sorted({result.n for result in record.results})

    def table(kernels: list[str]) -> Table:
        rows = [[format_size(n), *(cells.get((each, n), "") for each in kernels)] for n in sizes]
        names = [headings[each].rjust(5) for each in kernels]
        return Table(["n", *names], ">" * (len(kernels) + 1), rows)

    groups: list[list[str]] = [[]]
    for kernel in headings:
        if sum(width + 1 for width in table([*groups[-1], kernel]).widths()) > WIDTH:
            groups.append([])
        groups[-1].append(kernel)
    return [table(group) for group in groups]


def footnotes(record: Record) -> list[str]:
    results = record.results
    sweep = is_sweep(record)
    labels = kernel_labels(results)
    key = dict.fromkeys(f"{each.stage}={each.name}" for each in results if each.stage)
    notes = [f"Stages: {', '.join(key)}."] if sweep and key else []
    notes += _verification([result for result in results if result.ok])

    usual = reduction_phrase(results[0], sized=not sweep)
    for label, result in zip(labels, results, strict=True):
        own = reduction_phrase(result, sized=not sweep)
        if own != usual and result.passes:
            notes.append(f"{label}: {own}.")
        notes += [f"{label}: {note}" for note in result.notes]

    spreads = [each.spread_us / each.time_us for each in results if each.spread_us and each.time_us]
    if spreads:
        notes.append(f"Times are medians; the widest interquartile range is {max(spreads):.1%}.")
    if not sweep:
        notes += _counter_notes(record)
    return list(dict.fromkeys(notes))


def _verification(right: Sequence[Result]) -> list[str]:
    if not right:
        return []
    checked = [result for result in right if result.expected not in (None, [])]
    if not checked:
        return ["ok: no fault was found, but there is no reference to compare with."]
    answers = {_answer(result.expected) for result in checked}
    answer = answers.pop() if len(answers) == 1 else ""
    reference = f"the reference, {answer}" if answer else "the reference"
    if tolerance := max(result.tolerance for result in checked):
        return [f"ok: within a tolerance of {tolerance:.3g} of {reference}."]
    return [f"ok: exactly equal to {reference}."]


def _answer(value: Any) -> str:
    """The answer, if it is short enough to read."""
    if isinstance(value, list) and len(value) <= 8:
        return f"({', '.join(parts)})" if all(parts := [_answer(each) for each in value]) else ""
    if isinstance(value, float):
        return f"{value:.10g}"
    return str(value) if isinstance(value, int | str) else ""


def _counter_notes(record: Record) -> list[str]:
    timed = [result for result in record.results if result.time_us]
    shown = {change.counter for change in map(step_change, timed, timed[1:]) if change}
    notes = []
    if shown and record.device.kind == "gpu":
        notes.append("What changed is read from the simulator's counters.")
    if "divergent_branches" in shown:
        notes.append(DIVERGENCE_NOTE)
    return notes
