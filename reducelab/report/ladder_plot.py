"""Each kernel's bandwidth against the card's peak, and its speed-up beside the paper's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from reducelab.devices.model.published import PAPER_CARD, paper_speedups
from reducelab.harness.records import Record, Result
from reducelab.report import style
from reducelab.report.text import clip
from reducelab.report.wording import kernel_labels, peak_caption, percent, rounded, verdict

_PAPER_LABEL = f"{PAPER_CARD}, published by Mark Harris: sum of 4,194,304 i32"
_PAPER_LOOK: dict[str, Any] = {"facecolor": style.FAINT, "edgecolor": style.GREY, "hatch": "////"}
_ROW_FILL = 0.8
_INCHES_PER_BAR = 0.2
_CHARACTER_SHARE = 0.0015
"""About how much of a panel's width a character takes, for each point of its size."""


class _Bar(NamedTuple):
    length: float
    text: str
    wrong: bool = False


@dataclass(frozen=True)
class _Series:
    look: dict[str, Any]
    bars: dict[str, _Bar]
    """By kernel."""


def draw_ladders(
    records: Sequence[Record], labels: Sequence[str], *, speedups: bool = True
) -> Figure:
    ladders = [
        dict(zip(kernel_labels(record.results), record.results, strict=True)) for record in records
    ]
    kernels = _rows(ladders)
    timed = [each for each in kernels if all(_time(ladder.get(each)) for ladder in ladders)]
    compared = speedups and bool(timed) and len(kernels) > 1

    width, height = style.SLIDE
    bars = len(kernels) * (len(records) + 1)
    figure = style.new_figure(
        (width, max(height, 2.4 + 0.25 * len(records) + bars * _INCHES_PER_BAR))
    )
    panels = figure.subplots(
        1, 1 + compared, sharey=True, squeeze=False, width_ratios=[3, 2][: 1 + compared]
    )[0]
    panels[0].set_yticks(range(len(kernels)), [clip(kernel, 24) for kernel in kernels])
    margin = max(0.6, (5 - len(kernels)) / 2)
    panels[0].set_ylim(len(kernels) - 1 + margin, -margin)

    legend: list[Patch | Line2D] = [
        Patch(color=colour, label=label)
        for colour, label in zip(style.SERIES, labels, strict=False)
    ]
    timings = " and ".join(sorted({record.timing for record in records}))
    peaks = _draw_bandwidth(panels[0], kernels, records, ladders)
    panels[0].set_xlabel(f"Bandwidth in GB/s, {timings}")
    if compared:
        series = _speedups(ladders, timed[0])
        if paper := _paper_speedups(ladders, timed[0]):
            series.append(_Series(_PAPER_LOOK, paper))
            legend.append(Patch(label=_PAPER_LABEL, **_PAPER_LOOK))
        _draw_bars(panels[1], kernels, series, 1.24)
        panels[1].set_xlabel(f"Speed-up over {clip(timed[0], 24)}")
    if len(peaks) > 1:
        legend += [
            Line2D([], [], color=colour, linestyle="--", label=peak_caption(peak))
            for peak, colour in peaks.items()
        ]
    columns = 2 if max(map(len, labels)) < 50 else 1
    figure.legend(handles=legend, loc="outside lower center", ncols=columns)
    return figure


def _rows(ladders: Sequence[dict[str, Result]]) -> list[str]:
    """One record keeps its own order. Several are merged by stage, with users' files last."""
    stages = {kernel: result.stage for ladder in ladders for kernel, result in ladder.items()}
    if len(ladders) == 1:
        return list(stages)
    return sorted(stages, key=lambda kernel: stages[kernel] or float("inf"))


def _time(result: Result | None) -> float:
    return (result.time_us or 0) if result and result.ok else 0


def _draw_bandwidth(
    axes: Axes, kernels: list[str], records: Sequence[Record], ladders: Sequence[dict[str, Result]]
) -> dict[float, str]:
    """Returns each peak, with the colour of its line."""
    series = []
    peaks: dict[float, str] = {}
    for record, ladder, colour in zip(records, ladders, style.SERIES, strict=False):
        peak = record.device.bandwidth_gbs
        bars = {kernel: _bandwidth_bar(result, peak) for kernel, result in ladder.items()}
        series.append(_Series({"color": colour}, bars))
        if peak:
            peaks[peak] = colour if len(records) > 1 and peak not in peaks else style.MUTED

    _draw_bars(axes, kernels, series, 1.3, sorted(peaks))
    for peak, colour in peaks.items():
        axes.axvline(peak, color=colour, linestyle="--", linewidth=1.6, zorder=1.5)
    if len(peaks) == 1:
        (peak,) = peaks
        axes.annotate(
            peak_caption(peak),
            (peak, 1),
            xycoords=axes.get_xaxis_transform(),
            xytext=(8, 6),
            textcoords="offset points",
            ha="right",
        )
    return peaks


def _bandwidth_bar(result: Result, peak: float | None) -> _Bar:
    if not result.ok:
        kind = f": {result.findings[0].kind}" if result.findings else ""
        return _Bar(0, f"✗ {verdict(result).text.lower()}{kind}", wrong=True)
    gbps = result.gbps or 0
    return _Bar(gbps, rounded(gbps) + (f"  ({percent(gbps / peak)})" if peak else ""))


def _speedups(ladders: Sequence[dict[str, Result]], base: str) -> list[_Series]:
    return [
        _Series(
            {"color": colour},
            {
                kernel: _speedup_bar(_time(ladder[base]) / _time(result))
                for kernel, result in ladder.items()
                if _time(result)
            },
        )
        for ladder, colour in zip(ladders, style.SERIES, strict=False)
    ]


def _paper_speedups(ladders: Sequence[dict[str, Result]], base: str) -> dict[str, _Bar]:
    """The paper's speed-ups over the same stage as ours, for the stages that it has."""
    paper = paper_speedups()
    speedups = {
        kernel: paper[result.stage]
        for ladder in ladders
        for kernel, result in ladder.items()
        if result.stage in paper
    }
    if base not in speedups or len(speedups) < 2:
        return {}
    return {kernel: _speedup_bar(value / speedups[base]) for kernel, value in speedups.items()}


def _speedup_bar(speedup: float) -> _Bar:
    return _Bar(speedup, f"{rounded(speedup)}×")


def _draw_bars(
    axes: Axes,
    kernels: list[str],
    series: list[_Series],
    headroom: float,
    peaks: Sequence[float] = (),
) -> None:
    """A group of bars for each kernel, with room after the longest for its text."""
    thickness = _ROW_FILL / len(series)
    longest = max(bar.length for each in series for bar in each.bars.values())
    limit = max(longest * headroom, max(peaks, default=0) * 1.1) or 1
    size = 14 if len(series) * len(kernels) <= 16 else 11
    for place, each in enumerate(series):
        offset = (place + 0.5) * thickness - _ROW_FILL / 2
        for kernel, bar in each.bars.items():
            y = kernels.index(kernel) + offset
            axes.barh(y, bar.length, thickness * 0.9, linewidth=0, zorder=2, **each.look)
            width = (len(bar.text) + 1) * size * _CHARACTER_SHARE * limit
            x, inside = _place_text(bar.length, width, peaks)
            axes.annotate(
                bar.text,
                (x, y),
                xytext=(-5 if inside else 5, -0.5),
                textcoords="offset points",
                ha="right" if inside else "left",
                va="center",
                fontsize=size,
                color=style.WRONG if bar.wrong else _ink_on(each.look) if inside else style.INK,
                fontweight="bold" if bar.wrong else "normal",
            )
    axes.set_xlim(0, limit)
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)


def _place_text(length: float, width: float, peaks: Sequence[float]) -> tuple[float, bool]:
    """Where a bar's text goes so that no peak's line crosses it, and whether that is in the bar."""
    x = length
    for peak in peaks:
        if x <= peak < x + width:
            x = peak
    inside = x > length > width
    return (length if inside else x), inside


def _ink_on(look: dict[str, Any]) -> str:
    return "white" if look["color"] in (style.BLUE, style.GREEN, style.INK) else style.INK
