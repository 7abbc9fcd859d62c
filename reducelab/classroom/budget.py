"""What a budget can limit, and how much of it a launch spent."""

from dataclasses import dataclass

from reducelab.sim.outcome import COUNTERS, Counters, Outcome

TIME = "time_us"
BUSIEST = "busiest_block"
STEPS = "combine_steps"
MEASURES = COUNTERS | {
    "atomic_lanes": "atomic operations on any memory, once a thread",
    BUSIEST: "the input that the busiest block loads, as a multiple of the average",
    STEPS: "additions or other combines that a block makes one after another",
    TIME: "the modelled time of the whole launch, in microseconds",
}
_SUMS = {"atomic_lanes": ("global_atomic_lanes", "shared_atomic_lanes")}


@dataclass(frozen=True)
class Spend:
    """One line of a budget. Counters are for each block, on average."""

    measure: str
    used: float
    limit: float
    line: int | None = None
    """The line of the file that spends the most."""
    at_line: float = 0
    is_minimum: bool = False
    """Whether the limit is the least that must be spent."""

    @property
    def within(self) -> bool:
        return self.used >= self.limit if self.is_minimum else self.used <= self.limit


def spend(measure: str, limit: float, outcome: Outcome, blocks: int) -> Spend:
    """For a counter, or a sum of counters."""

    def each_block(counters: Counters) -> float:
        return sum(counters[name] for name in _SUMS.get(measure, (measure,))) / blocks

    by_line = {line: used for line, c in outcome.lines.items() if (used := each_block(c))}
    line = max(by_line, key=by_line.__getitem__, default=None)
    return Spend(measure, each_block(outcome.counters), limit, line, by_line[line] if line else 0)
