"""`reducelab.compare`."""

from collections.abc import Mapping

from reducelab.errors import ReducelabError
from reducelab.report.counter_table import Column, CounterTable
from reducelab.report.report import Report
from reducelab.report.wording import kernel_labels
from reducelab.sim.outcome import COUNTERS


def compare(
    runs: Report | Mapping[object, Report], *counters: str, per_block: bool = False
) -> CounterTable:
    """Counters and times side by side, with a column for each result.

    `runs` is what `run` returned, or a dict of such reports whose keys head the columns. With no
    counter named, it shows each that is not zero throughout. They are totals over all launches,
    or with `per_block` the average block of the first launch.
    """
    if unknown := [name for name in counters if name not in COUNTERS]:
        raise ReducelabError(
            f"there is no counter {unknown[0]!r}: choose from {', '.join(COUNTERS)}"
        )
    reports = runs if isinstance(runs, Mapping) else {"": runs}
    if not all(isinstance(report, Report) for report in reports.values()):
        raise ReducelabError("compare takes what reducelab.run returns, or a dict of those")
    columns = [
        Column(_heading(str(key), label, len(report)), result, report.record)
        for key, report in reports.items()
        for label, result in zip(kernel_labels(report), report, strict=True)
    ]
    if not columns:
        raise ReducelabError("there are no results to compare")
    return CounterTable(columns, counters, per_block)


def _heading(key: str, label: str, results: int) -> str:
    return key if key and results == 1 else f"{key} {label}".strip()
