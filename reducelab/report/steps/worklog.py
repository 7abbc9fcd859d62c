"""A search as a page to read, in Markdown: each diff, the counter that it moved, and the gain."""

import re
from collections.abc import Sequence

from reducelab.report.steps.step import Step, gained
from reducelab.report.table import Table
from reducelab.report.text import as_span, printable
from reducelab.report.wording import duration, rounded


def worklog(
    formula: str,
    opening: Sequence[str],
    table: Table,
    plot: str,
    steps: Sequence[Step],
    dropped: Sequence[Sequence[str]],
    ending: Sequence[str],
) -> str:
    """`dropped` has, for each step, what was tried on it in vain."""
    parts = ["# Worklog", _fenced("text", [formula]), *map(_text, opening), _table(table)]
    parts.append(f"![The bandwidth of each step]({plot})")
    for number, (step, tried) in enumerate(zip(steps, dropped, strict=True), 1):
        parts.append(f"## Step {number}: {step.technique}")
        facts = {
            "Bottleneck": step.bottleneck and f"{step.bottleneck}. {step.evidence}",
            "Change" if step.patch else "Start": step.change,
            "Counter": step.counter and f"{step.counter}.",
            "Gain" if step.gain else "Time": _result(step),
        }
        lines = [f"- **{label}:** {_text(fact)}" for label, fact in facts.items() if fact]
        parts.append("\n".join([*lines, f"- **File:** [{step.file}]({step.file})"]))
        rows = step.patch or step.text.splitlines()
        parts.append(_fenced("diff" if step.patch else "cuda", rows))
        if tried:
            parts.append(f"Tried on this kernel, and dropped: {_text('; '.join(tried))}.")
    return "\n\n".join([*parts, "## Where it ends", *map(_text, ending)]) + "\n"


def _result(step: Step) -> str:
    if not (step.time_us and step.gbps):
        return "none, because it is wrong: " + "; ".join(each.message for each in step.findings)
    time = f"{duration(step.time_us)}, which is {rounded(step.gbps)} GB/s."
    return f"{gained(step.gain)}, to {time}" if step.gain else time


def _table(table: Table) -> str:
    rule = ["--:" if side == ">" else "---" for side in table.align]
    rows = [[_text(as_span(cell).text) for cell in row] for row in (table.headings, *table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))


def _fenced(language: str, rows: Sequence[str]) -> str:
    """The fence is longer than any run of backticks inside it."""
    text = "\n".join(map(printable, rows))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", printable(text))
