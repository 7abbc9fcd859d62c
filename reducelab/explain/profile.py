"""What was counted in one launch. It is all that the advice is allowed to see."""

from dataclasses import dataclass

from reducelab.devices.card import WARP
from reducelab.explain.patterns import Patterns
from reducelab.sim.outcome import Counters

MOST_LINES = 3
MANY_ELEMENTS = 8


@dataclass(frozen=True)
class Profile:
    n: int
    blocks: int
    block: int
    totals: Counters
    lines: dict[int, Counters]
    patterns: Patterns

    @property
    def threads(self) -> int:
        return self.blocks * self.block

    @property
    def elements_per_thread(self) -> float:
        return self.n / self.threads

    @property
    def cascades(self) -> bool:
        """Whether a thread spends more on its own elements than on the tree."""
        return self.elements_per_thread >= MANY_ELEMENTS

    def per_block(self, counter: str) -> float:
        return self.totals[counter] / self.blocks

    def hottest(self, counter: str) -> tuple[int, ...]:
        """The lines that spend most on a counter, most first."""
        spending = [line for line, counts in self.lines.items() if counts[counter]]
        return tuple(sorted(spending, key=lambda line: -self.lines[line][counter])[:MOST_LINES])


def ratio(counts: Counters, top: str, bottom: str) -> float:
    return counts[top] / counts[bottom] if counts[bottom] else 0


def idle_share(counts: Counters) -> float:
    """Of the lanes of the warps that ran."""
    return ratio(counts, "idle_lanes", "warp_instructions") / WARP


def sector_waste(counts: Counters) -> float:
    """Bytes fetched for each byte asked for."""
    return 32 * ratio(counts, "global_load_sectors", "global_load_bytes")
