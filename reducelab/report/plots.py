"""The plot of one record, or of several side by side."""

import textwrap
from collections.abc import Sequence

from reducelab.errors import ReducelabError
from reducelab.harness.records import Record
from reducelab.report import style
from reducelab.report.ladder import is_sweep
from reducelab.report.ladder_plot import draw_ladders
from reducelab.report.sweep_plot import draw_sweeps
from reducelab.report.text import clip
from reducelab.report.wording import kernel_labels, provenance, reduction_phrase

MOST_RECORDS = 6
MOST_KERNELS = 100
_TITLE_WIDTH = 80


def plot_records(records: Sequence[Record], names: Sequence[str] = ()) -> style.Picture:
    """Bars for ladders, or log-log lines if any record is a sweep.

    `names`, such as the records' files, tell apart records of one reduction on one card.
    """
    _check(records)
    sweep = any(map(is_sweep, records))
    reductions = [reduction_phrase(*record.results, sized=not sweep) for record in records]
    labels = [provenance(record) for record in records]
    if len(set(reductions)) > 1:
        labels = [f"{label}: {own}" for label, own in zip(labels, reductions, strict=True)]
    if len(set(labels)) < len(labels):
        names = names or [str(number + 1) for number in range(len(records))]
        labels = [f"{label} ({clip(name, 30)})" for label, name in zip(labels, names, strict=True)]

    title = "Parallel reduction" + (f": {reductions[0]}" if len(set(reductions)) == 1 else "")
    with style.look():
        figure = (draw_sweeps if sweep else draw_ladders)(records, labels)
        wrapped = textwrap.fill(title, _TITLE_WIDTH)
        figure.suptitle(wrapped, x=0.012, ha="left", fontsize=19, fontweight="bold")
    against = "against input size" if sweep else "of each kernel"
    return style.Picture(figure, f"{title}. Bandwidth {against}; {'; '.join(labels)}.")


def _check(records: Sequence[Record]) -> None:
    if not 1 <= len(records) <= MOST_RECORDS:
        raise ReducelabError(f"a plot takes 1 to {MOST_RECORDS} records, not {len(records)}")
    if not all(record.results for record in records):
        raise ReducelabError("a record holds no results, so there is nothing to plot; run it again")
    kernels = {label for record in records for label in kernel_labels(record.results)}
    if len(kernels) > MOST_KERNELS:
        raise ReducelabError(f"a plot takes at most {MOST_KERNELS} kernels, not {len(kernels)}")
