"""The judgement of one file, and the points that it earns."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from reducelab.classroom.budget import TIME, Spend
from reducelab.classroom.exercise import Exercise
from reducelab.findings import Finding

Status = Literal[
    "passed",
    "over-budget",
    "unsafe",
    "wrong",
    "mispredicted",
    "rewritten",
    "library",
    "copied",
    "compile-error",
    "refused",
    "launch-line",
    "missing",
    "ambiguous",
    "unreadable",
    "unsupported",
    "stopped",
]

NEEDS_A_PERSON = ("ambiguous", "unreadable", "unsupported", "stopped", "copied")
"""These earn nothing, though the work may be good."""

FAULTY_TECHNIQUE = 0.4
"""The share of the technique's points that is left to a kernel with a fault."""

_ALL = {"answer": 1.0, "safety": 1.0, "technique": 1.0}
_SHARES: dict[str, dict[str, float]] = {
    "passed": _ALL,
    "mispredicted": _ALL,
    "over-budget": {"answer": 1, "safety": 1},
    "unsafe": {"answer": 1},
}


@dataclass(frozen=True)
class Mark:
    status: Status
    message: str = ""
    """What went wrong, if no finding says so."""
    findings: tuple[Finding, ...] = ()
    spends: tuple[Spend, ...] = ()
    measured_on: str = ""
    untouched: bool = False
    """Whether it compiles to the same instructions as the starter."""
    printed: str = ""
    """The start of what the kernel printed in its last launch."""
    progress: float = 1
    """How far it got from the starter towards a pass, from 0 to 1. It scales the points."""
    improved: tuple[str, ...] = ()
    """What that progress consists of."""

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def reasons(self) -> list[str]:
        """Why it did not pass: kinds of finding, measures, or else the status."""
        kinds: list[str] = [finding.kind for finding in self.findings]
        overspent = [each.measure for each in self.spends if not each.within]
        return [] if self.passed else list(dict.fromkeys(kinds or overspent or [self.status]))

    @property
    def time_us(self) -> float | None:
        """A contest's modelled time, which only a right and safe kernel has."""
        return next((each.used for each in self.spends if each.measure == TIME), None)

    def parts(self, exercise: Exercise) -> dict[str, float]:
        shares = {} if self.untouched else _SHARES.get(self.status, {})
        if self.improved and self.status in ("unsafe", "wrong"):
            shares = shares | {"technique": FAULTY_TECHNIQUE}
        return {
            part: round(points * shares.get(part, 0) * self.progress, 2)
            for part, points in exercise.rubric.items()
        }

    def score(self, exercise: Exercise) -> float:
        return round(sum(self.parts(exercise).values()), 2)

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Mark":
        fields = json.loads(data)
        findings = (Finding(**f | {"lines": tuple(f["lines"])}) for f in fields.pop("findings"))
        spends = (Spend(**each) for each in fields.pop("spends"))
        fields["improved"] = tuple(fields["improved"])
        return cls(**fields, findings=tuple(findings), spends=tuple(spends))


@dataclass(frozen=True)
class MarkRequest:
    """All that a mark depends on. The judge opens none of the student's files itself."""

    exercise: Exercise
    code: bytes
    headers: tuple[tuple[str, str], ...] = ()
    """The files that it may include, by the names that it would use."""
