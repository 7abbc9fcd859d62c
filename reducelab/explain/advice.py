"""One symptom in the counters, and what to try against it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    key: str
    bottleneck: str
    evidence: str
    technique: str
    stage: int
    """The stage that shows the technique."""
    lines: tuple[int, ...] = ()
