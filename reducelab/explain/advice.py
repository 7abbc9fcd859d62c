"""One symptom in the counters, and what to try against it."""

from dataclasses import dataclass

from reducelab.json_fields import Fields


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


ADVICE_FIELDS: Fields = {
    "key": "A short name for programs, such as `divergence`.",
    "bottleneck": "The trouble, in a few words.",
    "evidence": "What the counters show of it.",
    "technique": "What to do.",
    "stage": "The number of the stage that shows the technique.",
    "stage_name": "That stage's name.",
    "lines": "The lines that it concerns.",
    "gain": "The modelled speed-up of all passes from this change alone. 1 if nothing would help.",
    "time_us": "The modelled time of all passes after the change.",
    "peak_share": "The share of the peak bandwidth after the change, from 0 to 1.",
}
