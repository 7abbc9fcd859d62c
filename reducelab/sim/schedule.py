"""Orders in which a card may run a launch's blocks and warps.

Plain accesses whose order matters are races, and the race checker finds them in any order. So
only atomics and flags, the signals, are put in order. Between them everything still runs in step.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from reducelab.sim.lanes import Array
from reducelab.sim.ptx.signals import Signals

Name = Literal[
    "shuffled",
    "highest first",
    "lowest first",
    "random",
    "middle stalls",
    "lowest stalls",
    "highest stalls",
    "diverged",
]

_CLAUSES: dict[Name, str] = {
    "shuffled": "when the blocks run in a shuffled order",
    "highest first": "when the highest blocks and warps run first, and block 0 last",
    "lowest first": "when the lowest blocks and warps finish before the others start",
    "random": "when blocks and warps run one after another in a random order",
    "middle stalls": "when some blocks and warps stall part-way while the others finish",
    "lowest stalls": "when block 0, or warp 0, stalls part-way while the others finish",
    "highest stalls": "when the highest block, or warp, stalls part-way while the others finish",
    "diverged": "when lanes that parted at a branch have not come together again",
}
_DEEPEST_STALL = 4
NEVER = 1 << 20


@dataclass(frozen=True)
class Schedule:
    name: Name
    seed: int = 0
    """Picks the shuffle. Where one block stalls, it does so after `seed + 1` signals."""

    def __str__(self) -> str:
        return _CLAUSES[self.name]

    @property
    def in_step(self) -> bool:
        """Whether the blocks and warps that are resident all advance together."""
        return self.name in ("shuffled", "diverged")

    def order(self, count: int) -> Array:
        """The numbers of so many blocks or warps, from the one that leads to the one that lags."""
        if self.name in ("shuffled", "random"):
            return np.random.default_rng(self.seed).permutation(count)
        return np.arange(count)[:: -1 if self.name.startswith("highest") else 1]

    def stalls(self, count: int) -> Array:
        """For each place in that order, after how many different signals it drops behind."""
        after = np.full(count, NEVER)
        if self.name == "middle stalls":
            victims = after[1 : 1 + _DEEPEST_STALL]
            victims[:] = 1 + np.arange(len(victims))
        elif self.name.endswith("stalls"):
            after[0] = 1 + self.seed
        return after


def worth_trying(signals: Signals) -> tuple[Schedule, ...]:
    """The schedules that could change what a kernel does, the most telling first."""
    chosen = [Schedule("diverged")] * bool(signals.active_masks)
    if signals.order_matters:
        chosen += [Schedule("highest first"), Schedule("lowest first")]
        gaps = min(len(signals.accesses) - 1, _DEEPEST_STALL)
        chosen += [Schedule("middle stalls")] * bool(gaps)
        for gap in range(gaps):
            chosen += [Schedule("lowest stalls", gap), Schedule("highest stalls", gap)]
        chosen.append(Schedule("random"))
    return tuple(chosen)
