"""What a step changed, read from the counters of the kernels before and after it."""

from dataclasses import dataclass

from reducelab.harness.records import Result
from reducelab.report.wording import amount, rounded

# Causes come before what they drag along: less divergence also means fewer shared loads.
_CAUSES = {
    "global_load_sectors": "sectors",
    "global_load_requests": "global loads",
    "divergent_branches": "divergence",
    "divisions": "divisions",
    "bank_conflicts": "bank conflicts",
    "barriers": "barriers",
    "atomics": "atomics",
    "shared_loads": "shared loads",
}
_NAMES = _CAUSES | {
    "shuffles": "shuffles",
    "idle_lanes": "idle lanes",
    "warp_instructions": "instructions",
}
# Every block of a tree pays these, so halving the blocks halves them with no other change.
_PAID_BY_EACH_BLOCK = _CAUSES.keys() - {"global_load_sectors", "global_load_requests"}
_CLEAR_FALL = 0.7
_NOTICEABLE_FALL = 0.98
_NEGLIGIBLE = 0.005
"""A count below this share of the instructions explains nothing."""


@dataclass(frozen=True)
class Change:
    counter: str
    before: int
    after: int

    def __str__(self) -> str:
        if not self.before:
            size = f"+{amount(self.after)}"
        elif self.after >= 2 * self.before:
            size = f"x{rounded(self.after / self.before)}"
        else:
            # Only a counter that reached zero is shown as -100%.
            size = f"{max(self.after / self.before - 1, -0.99 if self.after else -1):+.0%}"
        return f"{_NAMES[self.counter]} {size}"


def step_change(before: Result, after: Result) -> Change | None:
    """The counter that best tells the two kernels apart, or None if they work alike."""
    if not (before.counters and after.counters):
        return None
    slow, fast = sorted((before, after), key=lambda result: -(result.time_us or 0))
    counter = _saving(slow, fast) or _saving(fast, slow)
    if counter is None:
        return None
    return Change(counter, before.counters.get(counter, 0), after.counters.get(counter, 0))


def _saving(slow: Result, fast: Result) -> str | None:
    """What `fast` does less of, or the shuffles with which it replaced shared memory."""
    was, now = slow.counters, fast.counters
    floor = was.get("warp_instructions", 0) * _NEGLIGIBLE
    left = {name: now.get(name, 0) / was[name] for name in _NAMES if was.get(name, 0) > floor}
    blocks_left = min(_blocks(fast) / _blocks(slow), 1)

    for name in _CAUSES:
        expected = blocks_left if name in _PAID_BY_EACH_BLOCK else 1
        if left.get(name, 1) < expected * _CLEAR_FALL:
            return name
    if now.get("shuffles") and not was.get("shuffles"):
        return "shuffles"
    if blocks_left < _CLEAR_FALL and left.get("idle_lanes", 1) < _CLEAR_FALL:
        return "idle_lanes"
    return "warp_instructions" if left.get("warp_instructions", 1) < _NOTICEABLE_FALL else None


def _blocks(result: Result) -> int:
    return max(sum(each.grid for each in result.passes), 1)
