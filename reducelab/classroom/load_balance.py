"""How evenly the blocks share the input.

A budget is an average over the blocks, so a kernel could meet it by leaving most of them idle.
"""

import numpy as np

from reducelab.sim.events import Access, Observer
from reducelab.sim.lanes import Array, Lanes, Value


class BlockLoads(Observer):
    def __init__(self) -> None:
        self._batches: list[Array] = []
        """The bytes of input that each block of each batch has touched."""

    def on_batch(self, lanes: Lanes, blocks: Array) -> None:
        self._batches.append(np.zeros(len(blocks), np.int64))

    def on_access(self, access: Access, values: list[Value]) -> None:
        if access.region.name == "in":
            lanes = access.lanes
            threads = lanes.rows.size if lanes.active is None else lanes.spread(lanes.active).sum(0)
            self._batches[-1][lanes.columns.index] += threads * access.size

    def busiest(self) -> float:
        """As a multiple of the average."""
        loaded = np.concatenate(self._batches)
        return float(loaded.max() * loaded.size / max(loaded.sum(), 1))
