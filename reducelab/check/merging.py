"""Each fault once, however many launches show it, and causes without their consequences."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from reducelab.findings import Finding, Kind

# These feed a kernel values that it was never meant to see, which may steer its loops.
_GARBLING = {"out-of-bounds", "race", "uninitialized", "shuffle"}


def causes(findings: Sequence[Finding]) -> list[Finding]:
    """One launch's findings, less those that another explains."""
    return [each for each in findings if not any(_explains(other, each) for other in findings)]


def _explains(cause: Finding, effect: Finding) -> bool:
    if effect.kind == "wrong-result":
        return cause.kind != effect.kind
    if effect.kind == "hang":
        return cause.kind in _GARBLING and not effect.details.get("proven")
    if cause.kind == "hang" and cause.details.get("proven"):
        # A loop that cannot end runs off its array, or over the same slots again and again.
        inside = bool(effect.lines) and set(effect.lines) <= set(cause.details["body"])
        return inside and effect.kind in ("out-of-bounds", "race")
    return effect.kind == "uninitialized" and _misses_its_array(cause, effect)


def _misses_its_array(store: Finding, other: Finding) -> bool:
    """Whether `store` writes outside the shared or local array that `other` is about."""
    facts = store.details
    return (
        store.kind == "out-of-bounds"
        and facts.get("access") == "writes"
        and facts["space"] != "global"
        and facts["variable"] == other.details.get("variable")
    )


def _unrolled_together(a: Finding, b: Finding) -> bool:
    """Whether they are like accesses on neighbouring lines, which one guard should cover."""
    alike = all(a.details.get(key) == b.details.get(key) for key in ("variable", "access"))
    return alike and any(abs(one - other) <= 2 for one in a.lines for other in b.lines)


def merge(known: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    """A fault keeps the words and the n of its first sighting, at its widest."""
    merged = list(known)
    for finding in new:
        index = next((i for i, old in enumerate(merged) if _same_fault(old, finding)), None)
        if index is None:
            merged.append(finding)
        elif finding.kind != "wrong-result":
            lines = tuple(dict.fromkeys((*merged[index].lines, *finding.lines)))
            widest = max(merged[index], finding, key=_scope)
            merged[index] = replace(widest, lines=lines)
    return sorted(merged, key=lambda finding: get_args(Kind).index(finding.kind))


def _scope(finding: Finding) -> int:
    """A race's advice must separate the furthest threads that take part in it, at any size."""
    return ("warp", "block", "grid").index(finding.details.get("scope", "warp"))


def _same_fault(a: Finding, b: Finding) -> bool:
    if a.kind != b.kind:
        return False
    if a.kind == "wrong-result" or a.lines[:1] == b.lines[:1]:
        return True
    if _misses_its_array(a, b) or (b.lines and set(b.lines) <= set(a.lines)):
        return True
    if a.kind == "misaligned":  # one bad pointer shows wherever it is used
        return a.details.get("variable") == b.details.get("variable")
    if a.kind == "out-of-bounds" and _unrolled_together(a, b):
        return True
    if set(a.lines).isdisjoint(b.lines) or a.details.get("space") != b.details.get("space"):
        return False
    # Two unwritten arrays may well be used on one line, and still be two faults.
    variable = a.details.get("variable")
    return a.kind in ("race", "barrier") or (
        bool(variable) and variable == b.details.get("variable")
    )
