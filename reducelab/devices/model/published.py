"""Times of stages 1–7 that other people measured and published. Each row credits its source.

They timed their own kernels, which differ from ours in their guards and in the last warp.
"""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LADDERS = Path(__file__).parent / "ladders.csv"
PAPER_CARD = "G80"


@dataclass(frozen=True)
class PublishedTime:
    """A field is None, or empty, where the source does not say."""

    card: str
    clock_mhz: int | None
    n: int
    dtype: str
    block: int | None
    grid: int | None
    passes: str
    """`first` where only the first pass was timed."""
    timer: str
    stage: int
    time_us: float
    source: str


@cache
def published() -> tuple[PublishedTime, ...]:
    with LADDERS.open(encoding="utf-8", newline="") as file:
        return tuple(
            PublishedTime(
                card=row["card"],
                clock_mhz=_optional(row["clock_mhz"]),
                n=int(row["n"]),
                dtype=row["dtype"],
                block=_optional(row["block"]),
                grid=_optional(row["grid"]),
                passes=row["passes"],
                timer=row["timer"],
                stage=int(row["stage"]),
                time_us=float(row["time_us"]),
                source=row["source"],
            )
            for row in csv.DictReader(file)
        )


def paper_speedups() -> dict[int, float]:
    """Each stage's speed-up over stage 1 in Mark Harris's paper: 2^22 integers on a G80."""
    times = {row.stage: row.time_us for row in published() if row.card == PAPER_CARD}
    return {stage: times[1] / time_us for stage, time_us in times.items()}


def _optional(cell: str) -> int | None:
    return int(cell) if cell else None
