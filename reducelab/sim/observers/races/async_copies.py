"""Asynchronous copies that their threads have not yet waited for.

The simulator makes such a copy at once. A card may make it at any time until its thread waits,
so until then nobody may touch the target or write to the source, even after a barrier.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import Array, Lanes, cells
from reducelab.sim.observers.races.history import THREAD_BITS, Race, identities, part_of
from reducelab.sim.ptx.dataflow import LOADS
from reducelab.sim.region import Region, expand

_WORD = 4  # a copy is of one, two or four words
_MAX_AFTER_A_RACE = 64


@dataclass
class _Copy:
    access: Access
    commits: Array
    """For each lane: how many groups its thread has committed since."""
    pending: Array


class AsyncCopies:
    """Those of one batch."""

    def __init__(self, first_block: int, blocks: int) -> None:
        self._first_block, self._blocks = first_block, blocks
        self._started: list[Access] = []
        self._pending: list[_Copy] = []
        # For each word and block: 0, or the number of the copy that is under way, and its thread.
        self._owners: dict[Region, Array] = {}

    def start(self, access: Access) -> None:
        """A copy is a load and a store, and both are started."""
        region, lanes = access.region, access.lanes
        self._pending.append(_Copy(access, np.zeros(lanes.shape, np.int32), _among(lanes, lanes)))
        if region.space != "shared":
            return
        if region not in self._owners:
            self._owners[region] = np.zeros((-(-region.nbytes // _WORD), self._blocks), np.int64)
        self._started.append(access)
        self._own(access, lanes.flatten((len(self._started) << THREAD_BITS) + lanes.threads))

    def commit(self, lanes: Lanes) -> None:
        for copy in self._pending:
            copy.commits += _among(copy.access.lanes, lanes)

    def wait(self, lanes: Lanes, groups_left: int) -> list[Access]:
        """The copies that are now known to be complete."""
        completed = []
        for copy in self._pending:
            done = copy.pending & (copy.commits > groups_left) & _among(copy.access.lanes, lanes)
            if part := part_of(copy.access, done):
                copy.pending &= ~done
                if part.region in self._owners:
                    self._own(part, 0)
                completed.append(part)
        self._pending = [copy for copy in self._pending if copy.pending.any()]
        return completed

    def race_with(self, access: Access) -> Race | None:
        """If the access touches a copy that is still under way."""
        if self._pending and access.region.space == "global":
            return None if access.instruction.name in LOADS else self._race_at_source(access)
        if not self._pending or (owners := self._owners.get(access.region)) is None:
            return None
        for words, columns in _words(access):
            if (found := owners[words, columns]).any():
                lane = found.nonzero()[0][0]
                number, thread = divmod(int(found[lane]), 1 << THREAD_BITS)
                who = int(identities(access.lanes, self._first_block)[lane])
                threads = (who >> THREAD_BITS << THREAD_BITS) + thread, who
                copy = self._started[number - 1]
                if len(self._pending) > _MAX_AFTER_A_RACE:  # a loop that never waits
                    self._pending.clear()
                    self._owners.clear()
                return Race(copy, access, threads, int(words[lane]) * _WORD, "copy not awaited")
        return None

    def _race_at_source(self, write: Access) -> Race | None:
        for copy in self._pending[-_MAX_AFTER_A_RACE:]:
            if copy.access.region is write.region and (read := part_of(copy.access, copy.pending)):
                places = [
                    np.concatenate([word * self._blocks + column for word, column in _words(each)])
                    for each in (read, write)
                ]
                both, *entries = np.intersect1d(places[0], places[1], return_indices=True)
                if len(both):
                    copier, writer = (
                        int(identities(each.lanes, self._first_block)[at[0] % each.lanes.count])
                        for each, at in zip((read, write), entries, strict=True)
                    )
                    offset = int(both[0]) // self._blocks * _WORD
                    return Race(read, write, (copier, writer), offset, "copy not awaited")
        return None

    def _own(self, access: Access, owner: Array | int) -> None:
        for place in _words(access):
            self._owners[access.region][place] = owner


def _words(access: Access) -> Iterator[tuple[Array, Array]]:
    """For each word of the access: every lane's word and column."""
    lanes = access.lanes
    first, columns = lanes.flatten(expand(access.at) // _WORD), lanes.flatten(lanes.columns.index)
    for word in range(-(-access.size // _WORD)):
        yield first + word, columns


def _among(lanes: Lanes, others: Lanes) -> Array:
    """A table in the shape of `lanes`: which of its cells are active lanes of `others`."""
    rows, columns = (
        max(a.index[-1], b.index[-1]) + 1
        for a, b in ((lanes.rows, others.rows), (lanes.columns, others.columns))
    )
    table = np.zeros((rows, columns), bool)
    active = True if others.active is None else others.active
    table[cells(others.rows.pick, others.columns.pick)] = active
    return np.asarray(table[cells(lanes.rows.pick, lanes.columns.pick)])
