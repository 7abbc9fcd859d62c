"""Order from a fence, then a write to a flag, then another thread's read of that flag.

The reader's own fence is not looked for here, but in locks.py.
"""

from collections.abc import Sequence

import numpy as np

from reducelab.sim.lanes import Array
from reducelab.sim.observers.races.history import (
    THREAD_BITS,
    Fence,
    Meeting,
    Moments,
    Signal,
    identities,
)
from reducelab.sim.observers.races.ordering import find, ordered_in_block
from reducelab.sim.observers.races.signals import tabulate
from reducelab.sim.ptx.dataflow import Role

_MAX_RELAYS = 8


class Handoffs:
    def __init__(
        self, meetings: Sequence[Meeting], fences: Sequence[Fence], events: Sequence[Signal]
    ) -> None:
        self._meetings = meetings
        signals = tabulate(events)
        self.work = sum(event.visit.access.lanes.count for event in events) // 4
        self._flags = int(signals.cell.max()) + 1
        self.writes = signals.subset(signals.having(lambda s: s.visit.access.role != Role.POLL))
        self.reads = signals.subset(signals.having(lambda s: s.answered))
        self._span = 2 + max([fence.time for fence in fences] + [events[-1].visit.time])
        self._fences = {
            wide: self._sorted([fence for fence in fences if fence.device_wide or not wide])
            for wide in (False, True)
        }

    def _sorted(self, fences: list[Fence]) -> Array:
        keys = [identities(f.lanes, f.first_block) * self._span + f.time for f in fences]
        return np.sort(np.concatenate([[-1, np.iinfo(np.int64).max], *keys]))

    def _fence(self, moments: Moments, wide: Array, step: int) -> Moments:
        """Each thread's next fence, or with a `step` of -1 its last. It may be another thread's."""
        key = moments.who * self._span + np.minimum(moments.time, self._span - 1)
        narrow, broad = (f[f.searchsorted(key) + step] for f in self._fences.values())
        return Moments(*np.divmod(np.where(wide, broad, narrow), self._span))

    def fenced(self, before: Moments, after: Moments, wide: Array) -> Array:
        """Whether a fence lies between two moments in a block: if `wide`, a device-wide one."""
        own, theirs = (
            self.in_block(before, fence) & self.in_block(fence, after)
            for fence in (self._fence(before, wide, 0), self._fence(after, wide, -1))
        )
        return np.asarray(own | theirs)

    def in_block(self, first: Moments, second: Moments) -> Array:
        self.work += 50 + len(first.who) // 16 + 4 * len(self._meetings)
        return ordered_in_block(self._meetings, first, second)

    def directly_ordered(self, first: Moments, second: Moments) -> Array:
        """The quick, usual case: the last flag that the second thread read, the first had set."""
        reads, writes = self.reads, self.writes
        if not len(writes):
            return np.zeros(len(first.who), bool)
        read, has_read = reads.last_before(second, by_block=False)
        fence = self._fence(first, first.who >> THREAD_BITS != second.who >> THREAD_BITS, 0)
        write, has_written = writes.next_on(fence, reads.cell[read], by_block=False)
        ordered = has_read & has_written & (fence.who == first.who)
        return np.asarray(ordered & (writes.turn[write] < reads.turn[read]))

    def ordered(self, first: Moments, second: Moments) -> Array:
        reads, writes = self.reads, self.writes
        pair, read = _same_key(second.who >> THREAD_BITS, reads.block)
        heard = self.in_block(reads.moments.take(read), second.take(pair))
        pair, read = pair[heard], read[heard]
        # For each pair and flag, the last read that the second thread knows of.
        keys, slot = np.unique(
            np.append(pair * self._flags + reads.cell[read], -1), return_inverse=True
        )
        latest = np.full(len(keys), -1)
        np.maximum.at(latest, slot[:-1], reads.turn[read])

        ordered = np.zeros(len(first.who), bool)
        sources, pair = first, np.arange(len(ordered))
        for relays in range(_MAX_RELAYS):
            source, write, wide = self._published(sources, original=not relays)
            pair = pair[source]
            slot, found = find(keys, pair * self._flags + writes.cell[write])
            found &= wide | (writes.block[write] == second.who[pair] >> THREAD_BITS)
            ordered[pair[found & (writes.turn[write] < latest[slot])]] = True
            # With one flag, a relay can only help by making a block's news device-wide.
            hopeful = ~ordered[pair] & ~(wide & (self._flags == 1))
            if not hopeful.any():
                break
            pair, sources = self._relays(pair[hopeful], write[hopeful], wide[hopeful])
        return ordered

    def _published(self, sources: Moments, original: bool) -> tuple[Array, Array, Array]:
        """Every (source, write to a flag) with a fence between, and whether it is device-wide."""
        source, write = _same_key(sources.who >> THREAD_BITS, self.writes.block)
        later = self.writes.moments.time[write] >= sources.time[source]
        source, write = source[later], write[later]
        before, after = sources.take(source), self.writes.moments.take(write)
        itself = (before.who == after.who) & (before.time == after.time) & original
        published = wide = itself | self.fenced(before, after, np.ones_like(itself))
        if len(self._fences[False]) > len(self._fences[True]):
            published = wide | self.fenced(before, after, np.zeros_like(itself))
        return source[published], write[published], wide[published]

    def _relays(self, pair: Array, write: Array, wide: Array) -> tuple[Array, Moments]:
        """The threads that read these writes, and so may pass the news on."""
        reads, writes = self.reads, self.writes
        by_cell = np.argsort(reads.cell, kind="stable")
        order = np.argsort(writes.turn[write], kind="stable")
        keys = 2 * (pair * self._flags + writes.cell[write]) + wide
        earliest = order[np.unique(keys[order], return_index=True)[1]]
        i, j = _same_key(writes.cell[write[earliest]], reads.cell[by_cell])
        i, read = earliest[i], by_cell[j]
        hears = reads.turn[read] > writes.turn[write[i]]
        hears &= wide[i] | (reads.block[read] == writes.block[write[i]])
        return pair[i[hears]], reads.moments.take(read[hears])


def _same_key(left: Array, right: Array) -> tuple[Array, Array]:
    """Every (i, j) with left[i] == right[j], where `right` is sorted."""
    start = right.searchsorted(left)
    counts = right.searchsorted(left, side="right") - start
    i = np.arange(len(left)).repeat(counts)
    return i, np.arange(len(i)) + (start - counts.cumsum() + counts)[i]
