"""Does one access happen before another, on any card and in any schedule?

The simulator runs in lockstep, which hides the effects of a race. So it asks instead whether
something orders the two: a block barrier, a warp barrier, or a fence paired with atomics.
"""

from collections.abc import Sequence

import numpy as np

from reducelab.sim.lanes import WARP, Array
from reducelab.sim.observers.races.history import (
    THREAD_BITS,
    Fence,
    Meeting,
    Moments,
    Visit,
    identities,
    unroll,
)
from reducelab.sim.ptx.dataflow import Role

_MAX_RELAYS = 8
_LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def ordered_in_block(meetings: Sequence[Meeting], first: Moments, second: Moments) -> Array:
    """By being one thread, or by a chain of barriers from the first moment to the second."""
    ordered: Array = (first.who == second.who) & (first.time <= second.time)
    pairs = np.flatnonzero((first.who >> THREAD_BITS == second.who >> THREAD_BITS) & ~ordered)
    pairs = pairs[np.argsort(first.time[pairs], kind="stable")]
    begun = first.time[pairs].searchsorted([meeting.time for meeting in meetings]).tolist()
    told = _LANE_BITS[first.who % WARP]  # the lanes of its warp that are after the first moment
    told_warps = _warp_bit(first.who)
    undecided, admitted = pairs[:0], 0
    for meeting, end in zip(meetings, begun, strict=True):
        if end == admitted and not len(undecided):
            continue
        undecided, admitted = np.concatenate([undecided, pairs[admitted:end]]), end
        undecided = undecided[second.time[undecided] > meeting.time]
        columns = meeting.lanes.columns.index + meeting.first_block
        column, found = _find(columns, first.who[undecided] >> THREAD_BITS)
        if meeting.members is None:
            ordered[undecided[found]] = True
        elif meeting.warps:
            here = undecided[found]
            arrived, waited = (
                bits[columns[column[found]] - meeting.first_block] for bits in meeting.warps
            )
            informed = waited * (arrived & told_warps[here] != 0)
            told_warps[here] |= informed
            ordered[here] = informed & _warp_bit(second.who[here]) != 0
        else:
            found &= first.who[undecided] // WARP == second.who[undecided] // WARP
            here = undecided[found]
            told[here] |= _tell(meeting, column[found], first.who[here], told[here])
            ordered[here] = told[here] & _LANE_BITS[second.who[here] % WARP] != 0
        undecided = undecided[~ordered[undecided]]
    return ordered


def _warp_bit(who: Array) -> Array:
    return np.asarray(_LANE_BITS[who // WARP % WARP])


def _find(table: Array, wanted: Array) -> tuple[Array, Array]:
    """Positions in a sorted, non-empty table, and whether each value is really there."""
    position = np.minimum(table.searchsorted(wanted), len(table) - 1)
    return position, table[position] == wanted


def _tell(meeting: Meeting, column: Array, who: Array, told: Array) -> Array:
    """The lanes that meet one of the `told` lanes at this warp barrier."""
    lanes = meeting.lanes
    masks = lanes.by_warp(meeting.members, np.uint32(0))
    warp, found = _find(np.unique(lanes.rows.index // WARP), who % (1 << THREAD_BITS) // WARP)
    masks = masks[column % len(masks), warp]
    heard = np.bitwise_or.reduce(masks * (masks & told[:, None] != 0), axis=1) * found
    return np.asarray(heard)


def _same_key(left: Array, right: Array) -> tuple[Array, Array]:
    """Every (i, j) with left[i] == right[j], where `right` is sorted."""
    start = right.searchsorted(left)
    counts = right.searchsorted(left, side="right") - start
    i = np.arange(len(left)).repeat(counts)
    return i, np.arange(len(i)) + (start - counts.cumsum() + counts)[i]


def _failed_attempts(
    signals: Sequence[tuple[Visit, bool]], cell: Array, who: Array, visit: Array
) -> Array:
    """The tries at a lock that their thread went straight on to repeat. They order nothing."""
    sites = [
        id(v.access.instruction) * (v.access.role == Role.LOCK and reads) for v, reads in signals
    ]
    order = np.argsort(who, kind="stable")
    site, failed = np.array(sites)[visit], np.zeros(len(who), bool)
    this, following = order[:-1], order[1:]
    repeats = [each[this] == each[following] for each in (who, cell, site)]
    failed[this] = np.all([site[this] != 0, *repeats], axis=0)
    return failed


class _Signals:
    """Atomics and flags, sorted by block. `turn` is each one's place in the order of execution."""

    def __init__(
        self, visits: Sequence[Visit], chosen: list[bool], entries: Sequence[Array]
    ) -> None:
        cell, who, visit = entries
        turn = np.flatnonzero(np.array(chosen)[visit])
        self.turn = turn = turn[np.argsort(who[turn] >> THREAD_BITS, kind="stable")]
        self.cell, self.block = cell[turn], who[turn] >> THREAD_BITS
        self.moments = Moments(who[turn], np.array([v.time for v in visits])[visit[turn]])


class Handoffs:
    """Order from a fence, then a write to a flag, then another thread's read of that flag.

    The reader needs no fence of its own: NVIDIA's own last-block sample has none.
    """

    def __init__(
        self,
        meetings: Sequence[Meeting],
        fences: Sequence[Fence],
        signals: Sequence[tuple[Visit, bool]],
    ) -> None:
        self._meetings = meetings
        visits = [visit for visit, _ in signals]
        cell, who, visit = unroll(visits)
        self.work = len(cell) // 4
        counts = ~_failed_attempts(signals, cell, who, visit)
        cell, who, visit = cell[counts], who[counts], visit[counts]
        flags, cell = np.unique(cell, return_inverse=True)
        self._flags = len(flags)
        writes = [visit.access.role != Role.POLL for visit in visits]
        self._writes = _Signals(visits, writes, (cell, who, visit))
        self._reads = _Signals(visits, [reads for _, reads in signals], (cell, who, visit))
        self._span = 1 + max([fence.time for fence in fences] + [visits[-1].time])
        self._fences = {
            wide: self._sorted([fence for fence in fences if fence.device_wide or not wide])
            for wide in (False, True)
        }
        self._reads_by_thread = self._by_thread(self._reads)
        self._writes_by_thread = self._by_thread(self._writes)

    def _sorted(self, fences: list[Fence]) -> Array:
        keys = [identities(f.lanes, f.first_block) * self._span + f.time for f in fences]
        return np.sort(np.concatenate([[-1, np.iinfo(np.int64).max], *keys]))

    def directly_ordered(self, first: Moments, second: Moments) -> Array:
        """The quick, usual case: the last flag that the second thread read, the first had set."""
        reads, writes = self._reads, self._writes
        if not len(writes.turn):
            return np.zeros(len(first.who), bool)
        keys, order = self._reads_by_thread
        read = order[keys.searchsorted(self._key(second)) - 1]
        ordered = (reads.moments.who[read] == second.who) & (reads.moments.time[read] < second.time)

        wide = first.who >> THREAD_BITS != second.who >> THREAD_BITS
        narrow, broad = (f[f.searchsorted(self._key(first))] for f in self._fences.values())
        fence = Moments(*np.divmod(np.where(wide, broad, narrow), self._span))
        keys, order = self._writes_by_thread
        write = order[np.minimum(keys.searchsorted(self._key(fence)), len(keys) - 1)]
        ordered &= (fence.who == first.who) & (writes.moments.who[write] == first.who)
        ordered &= writes.moments.time[write] > fence.time
        ordered &= writes.cell[write] == reads.cell[read]
        return np.asarray(ordered & (writes.turn[write] < reads.turn[read]))

    def _by_thread(self, signals: _Signals) -> tuple[Array, Array]:
        keys = self._key(signals.moments)
        order = np.argsort(keys)
        return keys[order], order

    def _in_block(self, first: Moments, second: Moments) -> Array:
        self.work += 50 + len(first.who) // 16 + 4 * len(self._meetings)
        return ordered_in_block(self._meetings, first, second)

    def ordered(self, first: Moments, second: Moments) -> Array:
        reads = self._reads
        pair, read = _same_key(second.who >> THREAD_BITS, reads.block)
        heard = self._in_block(reads.moments.take(read), second.take(pair))
        pair, read = pair[heard], read[heard]
        # For each pair and flag, the last read that the second thread knows of.
        keys, slot = np.unique(
            np.append(pair * self._flags + reads.cell[read], -1), return_inverse=True
        )
        latest = np.full(len(keys), -1)
        np.maximum.at(latest, slot[:-1], reads.turn[read])

        ordered = np.zeros(len(first.who), bool)
        wide = first.who >> THREAD_BITS != second.who >> THREAD_BITS
        sources, pair = first, np.arange(len(ordered))
        for _ in range(_MAX_RELAYS):
            source, write = self._published(sources, wide[pair])
            pair = pair[source]
            slot, found = _find(keys, pair * self._flags + self._writes.cell[write])
            ordered[pair[found & (self._writes.turn[write] < latest[slot])]] = True
            pair, write = pair[~ordered[pair]], write[~ordered[pair]]
            if not len(pair) or self._flags == 1:
                break
            pair, sources = self._relays(pair, write)
        return ordered

    def _published(self, sources: Moments, wide: Array) -> tuple[Array, Array]:
        """Every (source, write) in which a fence puts the source before the write to a flag."""
        source, write = _same_key(sources.who >> THREAD_BITS, self._writes.block)
        later = self._writes.moments.time[write] >= sources.time[source]
        source, write = source[later], write[later]
        before, after = sources.take(source), self._writes.moments.take(write)
        published = (before.who == after.who) & (before.time == after.time)  # the write itself
        for scope, fences in self._fences.items():
            own = Moments(*np.divmod(fences[fences.searchsorted(self._key(before))], self._span))
            theirs = fences[fences.searchsorted(self._key(after)) - 1]
            for fence in (own, Moments(*np.divmod(theirs, self._span))):
                published |= (
                    (wide[source] == scope)
                    & self._in_block(before, fence)
                    & self._in_block(fence, after)
                )
        return source[published], write[published]

    def _key(self, moments: Moments) -> Array:
        return np.asarray(moments.who * self._span + moments.time)

    def _relays(self, pair: Array, write: Array) -> tuple[Array, Moments]:
        """The threads that read these writes, and so may pass the news on by another flag."""
        reads = self._reads
        by_cell = np.argsort(reads.cell, kind="stable")
        order = np.argsort(self._writes.turn[write], kind="stable")
        _, earliest = np.unique(
            (pair * self._flags + self._writes.cell[write])[order], return_index=True
        )
        pair, write = pair[order[earliest]], write[order[earliest]]
        i, j = _same_key(self._writes.cell[write], reads.cell[by_cell])
        later = reads.turn[by_cell[j]] > self._writes.turn[write[i]]
        return pair[i[later]], reads.moments.take(by_cell[j[later]])
