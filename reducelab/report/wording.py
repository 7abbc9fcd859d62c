"""Figures and results in words, the same in a table and in a plot."""

from collections import Counter
from collections.abc import Iterable

from reducelab.harness.records import Record, Result
from reducelab.report.text import Span, printable

DIVERGENCE_NOTE = (
    "Divergence is counted as the source is written. A card turns short branches into predicates, "
    "so Nsight Compute shows none, but the idle lanes cost the same."
)


def rounded(value: float) -> str:
    """About three figures, in at most five characters: 0.004, 1.85, 66.2, 3193."""
    if value >= 99_999.5 or 0 < value < 0.0005:
        return f"{value:.0e}".replace("e+0", "e").replace("e-0", "e-")
    if not value:
        return "0"
    places = sum(value < limit for limit in (99.95, 9.995, 0.0995))
    return f"{value:.{places}f}"


def duration(time_us: float) -> str:
    if time_us < 999.5:
        return f"{rounded(time_us)} us"
    return f"{rounded(time_us / 1e3)} ms" if time_us < 999_500 else f"{rounded(time_us / 1e6)} s"


def amount(count: float) -> str:
    """A count in decimal units: 640, 32.8k, 1.05M."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size * 0.9995:
            return rounded(count / size) + unit
    return f"{count:.0f}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def peak_caption(gbps: float) -> str:
    return f"peak {rounded(gbps)} GB/s"


def kernel_label(result: Result) -> str:
    return printable(result.name if result.stage is None else f"{result.stage} {result.name}")


def kernel_labels(results: Iterable[Result]) -> list[str]:
    """A label for each result. Kernels of one name that ran at one size are numbered."""
    seen: Counter[tuple[str, int]] = Counter()
    labels = []
    for result in results:
        label = kernel_label(result)
        seen[label, result.n] += 1
        repeat = seen[label, result.n]
        labels.append(label if repeat == 1 else f"{label} ({repeat})")
    return labels


def verdict(result: Result) -> Span:
    kinds = {finding.kind for finding in result.findings}
    if result.ok:
        return Span("ok", "good")
    if kinds == {"unsupported"}:
        return Span("unknown", "warning")
    return Span("ERROR" if "compile-error" in kinds else "WRONG", "bad")


def reduction_phrase(*results: Result, sized: bool = True) -> str:
    """What was reduced, as in `sum of 4,194,304 f32, blocks of 128 or 256`."""
    first = results[0]
    op, values, block = (
        " or ".join(dict.fromkeys(str(getattr(result, field)) for result in results))
        for field in ("op", "dtype", "block")
    )
    shape = first.shape or ()
    if sized:
        size = " x ".join(map(str, shape)) if len(shape) > 1 else f"{first.n:,}"
        values = f"{size} {values}"
    if first.axis and len(first.axis) < len(shape):
        axes = ", ".join(map(str, first.axis))
        values += f" along {'axis' if len(first.axis) == 1 else 'axes'} {axes}"
    return printable(f"{op} {'on' if '(' in op else 'of'} {values}, blocks of {block}")


def provenance(record: Record) -> str:
    """Where the figures come from, as in `T4, modelled, cold cache`."""
    return printable(f"{record.device.name}, {record.timing}, {record.cache} cache")


def device_sentence(record: Record) -> str:
    device = record.device
    why = f", because {device.why}" if device.why else ""
    peak = f" ({peak_caption(device.bandwidth_gbs)})" if device.bandwidth_gbs else ""
    where = "the simulator" if device.kind == "sim" else "the GPU"
    how = "modelled for" if record.timing == "modelled" else "measured on"
    cache = f"with a {record.cache} cache"
    return f"Ran on {where}{why}. Times are {how} the {device.name}{peak}, {cache}."
