"""Two ways to lay out a stretch's turns: as more columns, or as more rows.

Instructions run with the turns as columns, so that each warp stays whole. But a column is a
block, which shared memory and the race checker need to know, so they get the turns as rows.
"""

import copy
from functools import lru_cache

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import Array, Lanes, Selection, Value, rectangle, select
from reducelab.sim.region import Offsets, Region, expand
from reducelab.sim.split import narrow, plain
from reducelab.sim.turns.rehearsal import Abandoned

_MOST_LANES_WITH_SHARED_MEMORY = 512  # wider, whole rows of it are quick enough turn by turn


class Layouts:
    def __init__(self, real: Lanes, turns: int) -> None:
        self.real, self.turns = real, turns
        self.shape = (turns, real.columns.size, real.rows.size)
        columns = _columns(0, turns * real.columns.size)
        self.lanes = (
            rectangle(real.rows, columns)
            if real.active is None
            else Lanes(real.rows, columns, np.tile(real.active, turns))
        )
        """The real columns over and over, once for each turn."""

    def by_turn(self, value: Value) -> Array:
        """A value as (turns, columns, rows)."""
        return self.lanes.spread(plain(value)).T.reshape(self.shape)

    def from_turns(self, table: Array) -> Array:
        return table.reshape(-1, self.shape[2]).T

    def in_last_turn(self, value: Value) -> Value:
        width = self.shape[1]
        last = rectangle(self.real.rows, _columns((self.turns - 1) * width, self.turns * width))
        return narrow(value, self.lanes, last)

    def as_rows(self, value: Value, lanes: Lanes) -> Array:
        """A value for the lanes of `in_real_blocks`. If they have only one turn, it is the last."""
        table = self.by_turn(value)[-(lanes.rows.size // self.shape[2]) :]
        return table.transpose(1, 0, 2).reshape(self.shape[1], -1).T

    def in_real_blocks(self, lanes: Lanes, at: Offsets) -> tuple[Lanes, Array]:
        """An access's lanes and offsets. A thread has a row for each turn, if its address moves."""
        if lanes is not self.lanes or self.real.active is not None:
            raise Abandoned
        table = self.by_turn(expand(at))
        moves = (table[1] != table[0]).any() or (table != table[0]).any()
        rows = Selection(np.tile(self.real.rows.index, self.turns if moves else 1))
        lanes = Lanes(rows, self.real.columns)
        return lanes, self.as_rows(expand(at), lanes)

    def real_access(self, access: Access) -> Access:
        lanes, at = self.in_real_blocks(access.lanes, access.at)
        return access._replace(lanes=lanes, at=at)

    def for_every_turn(self, shared: Region) -> Region:
        """Shared memory, as it looks to the lanes that have turns for columns."""
        if shared.space != "shared" or self.real.area > _MOST_LANES_WITH_SHARED_MEMORY:
            raise Abandoned

        def load(lanes: Lanes, at: Offsets, dtype: np.dtype) -> Value:
            lanes, at = self.in_real_blocks(lanes, at)
            if shared.marks(lanes, at, dtype.itemsize) is not None:
                raise Abandoned
            table = lanes.spread(shared.load(lanes, at, dtype)).T
            table = table.reshape(self.shape[1], -1, self.shape[2]).transpose(1, 0, 2)
            return self.from_turns(np.broadcast_to(table, self.shape))

        view = copy.copy(shared)
        vars(view).update(load=load, marks=lambda *_: None)
        return view


@lru_cache(maxsize=64)
def _columns(start: int, stop: int) -> Selection:
    return select(np.arange(start, stop))
