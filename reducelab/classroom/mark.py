"""The judgement of one file, and the points that it earns."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

from reducelab.classroom.budget import TIME, Spend
from reducelab.classroom.pack import Exercise
from reducelab.findings import Finding

Status = Literal[
    "passed",
    "over-budget",
    "unsafe",
    "wrong",
    "compile-error",
    "refused",
    "launch-line",
    "missing",
    "ambiguous",
    "unreadable",
    "unsupported",
    "stopped",
]

NEEDS_A_PERSON = ("ambiguous", "unreadable", "unsupported", "stopped")
"""These earn nothing, though the work may be good."""

_PARTS_EARNED = {
    "passed": ("answer", "safety", "technique"),
    "over-budget": ("answer", "safety"),
    "unsafe": ("answer",),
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
        earned = () if self.untouched else _PARTS_EARNED.get(self.status, ())
        return {part: points * (part in earned) for part, points in exercise.rubric.items()}

    def score(self, exercise: Exercise) -> float:
        return sum(self.parts(exercise).values())

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "Mark":
        fields = json.loads(data)
        findings = (Finding(**f | {"lines": tuple(f["lines"])}) for f in fields.pop("findings"))
        spends = (Spend(**each) for each in fields.pop("spends"))
        return cls(**fields, findings=tuple(findings), spends=tuple(spends))


@dataclass(frozen=True)
class MarkRequest:
    """All that a mark depends on. The judge opens none of the student's files itself."""

    exercise: Exercise
    code: bytes
    headers: tuple[tuple[str, str], ...] = ()
    """The files that it may include, by the names that it would use."""
