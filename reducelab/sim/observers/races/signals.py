"""Tables of a launch's atomics and flags, which can be searched by thread and time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from reducelab.sim.lanes import Array
from reducelab.sim.observers.races.history import THREAD_BITS, Moments, Signal, unroll


@dataclass
class Signals:
    """An entry for each lane, sorted by block."""

    events: Sequence[Signal]
    event: Array
    cell: Array
    """Words are numbered from zero."""
    turn: Array
    """Its place in the order of execution."""
    moments: Moments
    _sorted: dict[tuple[bool, bool], tuple[Array, Array, Array]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.turn)

    @property
    def block(self) -> Array:
        return self.moments.who >> THREAD_BITS

    def having(self, test: Callable[[Signal], bool]) -> Array:
        return np.asarray(np.array([test(event) for event in self.events])[self.event])

    def subset(self, kept: Array) -> "Signals":
        event, cell, turn = (column[kept] for column in (self.event, self.cell, self.turn))
        return Signals(self.events, event, cell, turn, self.moments.take(kept))

    def last_before(self, moments: Moments, *, by_block: bool) -> tuple[Array, Array]:
        """The last entry by each one's thread or block, and whether there is one."""
        return self._nearest(moments, None, by_block)

    def next_on(self, moments: Moments, cell: Array, *, by_block: bool) -> tuple[Array, Array]:
        """The next entry for this word by each one's thread or block, and whether there is one."""
        return self._nearest(moments, cell, by_block)

    def _nearest(self, moments: Moments, cell: Array | None, by_block: bool) -> tuple[Array, Array]:
        if not len(self):
            return np.zeros(len(moments.who), np.int64), np.zeros(len(moments.who), bool)
        span = self.events[-1].visit.time + 2

        def owner(who: Array, cell: Array | None) -> Array:
            who = who >> THREAD_BITS if by_block else who
            return who if cell is None else (cell << 40) + who

        if (kind := (by_block, cell is None)) not in self._sorted:
            owners = owner(self.moments.who, None if cell is None else self.cell)
            owners, number = np.unique(owners, return_inverse=True)
            keys = number * span + self.moments.time
            order = np.argsort(keys, kind="stable")
            self._sorted[kind] = owners, keys[order], order
        owners, keys, order = self._sorted[kind]
        wanted = owner(moments.who, cell)
        number = np.minimum(owners.searchsorted(wanted), len(owners) - 1)
        place = keys.searchsorted(number * span + np.minimum(moments.time, span - 1))
        place -= cell is None
        inside = np.clip(place, 0, len(keys) - 1)
        found = (place == inside) & (owners[number] == wanted) & (keys[inside] // span == number)
        return order[inside], found


def tabulate(events: Sequence[Signal]) -> Signals:
    cell, who, event = unroll([signal.visit for signal in events])
    turn = np.flatnonzero(~_failed_attempts(events, cell, who, event))
    turn = turn[np.argsort(who[turn] >> THREAD_BITS, kind="stable")]
    times = np.array([signal.visit.time for signal in events])
    cell = np.unique(cell[turn], return_inverse=True)[1]
    return Signals(events, event[turn], cell, turn, Moments(who[turn], times[event[turn]]))


def _failed_attempts(events: Sequence[Signal], cell: Array, who: Array, event: Array) -> Array:
    """The tries at a lock that their thread went straight on to repeat. They order nothing."""
    instructions = [(signal.visit.access.instruction, signal.answered) for signal in events]
    sites = [id(instruction) * (instruction.swaps and used) for instruction, used in instructions]
    order = np.argsort(who, kind="stable")
    site, failed = np.array(sites)[event], np.zeros(len(who), bool)
    this, following = order[:-1], order[1:]
    repeats = [each[this] == each[following] for each in (who, cell, site)]
    failed[this] = np.all([site[this] != 0, *repeats], axis=0)
    return failed
