"""How evenly the blocks share the input.

A budget is an average over the blocks, so a kernel could meet it by leaving most of them idle.
"""

from collections.abc import Sequence

import numpy as np

from reducelab.sim.events import Access, Barrier, Observer, Path
from reducelab.sim.lanes import Array, Lanes, Value


class BlockLoads(Observer):
    def __init__(self, source: str) -> None:
        self._source = source
        self._batches: list[Array] = []
        """The bytes of input that each block of each batch has touched."""
        self._columns: Array = np.empty(0, int)

    def on_batch(self, lanes: Lanes, blocks: Array) -> None:
        self._batches.append(np.zeros(len(blocks), np.int64))

    def takes_turns_together(self, path: Path) -> bool:
        return True

    def on_turns(self, columns: Array, history: Sequence[Access | Barrier]) -> None:
        self._columns = columns

    def on_turns_access(self, access: Access, values: list[Value]) -> None:
        self._count(access, self._columns[access.lanes.columns.index % len(self._columns)])

    def on_access(self, access: Access, values: list[Value]) -> None:
        self._count(access, access.lanes.columns.index)

    def _count(self, access: Access, columns: Array) -> None:
        if access.region.name == self._source:
            lanes = access.lanes
            threads = lanes.rows.size if lanes.active is None else lanes.spread(lanes.active).sum(0)
            np.add.at(self._batches[-1], columns, threads * access.size)

    def busiest(self) -> float:
        """As a multiple of the average."""
        loaded = np.concatenate(self._batches)
        return float(loaded.max() * loaded.size / max(loaded.sum(), 1))
