"""The space that `tune` searched, with a panel for each knob."""

import textwrap
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from reducelab.optimize.defaults import Choice
from reducelab.optimize.tuning import Candidate, Search
from reducelab.report import style
from reducelab.report.text import printable
from reducelab.report.wording import peak_caption

_LABELS = {
    "block": "block: threads",
    "loads": "loads: in flight a thread",
    "grid": "grid: blocks a row",
    "factor": "factor: threads a row",
}
_MOST_TICKS = 6


def plot_search(
    search: Search, gbps: Callable[[Candidate], float | None], title: str
) -> style.Picture:
    rates = {each.choice: rate for each in search.candidates if (rate := gbps(each))}
    knobs = [knob for knob in _LABELS if knob in search.knobs]
    best, peak = search.best, search.device.card.bandwidth_gbs
    with style.look():
        figure = style.new_figure()
        panels = figure.subplots(1, len(knobs), sharey=True)
        for axes, knob in zip(panels, knobs, strict=True):
            _draw_knob(axes, knob, rates, search.default, best.choice if best else None)
            axes.axhline(peak, color=style.MUTED, linestyle="--", label=peak_caption(peak))
            whole = knob == "grid" and search.layout.flat
            axes.set_xlabel("grid: blocks" if whole else _LABELS[knob])
        # A small job is far from the peak, which would flatten its points.
        top = max(rates.values(), default=peak)
        panels[0].set_ylim(0, 1.06 * max(top, peak) if top > peak / 3 else 1.15 * top)
        panels[0].set_ylabel("Bandwidth in GB/s")
        figure.suptitle(textwrap.fill(printable(title), 100), x=0.01, ha="left")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return style.Picture(figure, f"{title}: bandwidth against {', '.join(knobs)}")


def _draw_knob(
    axes: Axes, knob: str, rates: dict[Choice, float], default: Choice, best: Choice | None
) -> None:
    points = sorted((getattr(choice, knob), rate) for choice, rate in rates.items())
    highest = dict(points)
    axes.plot([x for x, _ in points], [y for _, y in points], "o", color=style.GREY, label="tried")
    axes.plot(
        list(highest), list(highest.values()), color=style.BLUE, label="fastest at each value"
    )
    marks = (
        (default, "default", "s", style.INK, "none"),
        (best, "chosen", "*", style.ORANGE, style.ORANGE),
    )
    for choice, label, marker, edge, face in marks:
        if choice in rates:
            x, y = getattr(choice, knob), rates[choice]
            axes.plot(x, y, marker, ms=17, mew=1.5, mec=edge, mfc=face, label=label)
    axes.set_xscale("log", base=2)
    axes.margins(x=0.1)
    ticks = list(highest)[:: -(-len(highest) // _MOST_TICKS) or 1]
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid()
