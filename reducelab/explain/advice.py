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
    gain: float = 1
    """The modelled speed-up of all the passes, from following this advice alone."""
    time_us: float = 0
    peak_share: float = 0
    """This and the time are what the kernel would then reach."""
