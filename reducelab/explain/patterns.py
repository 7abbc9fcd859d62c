"""Counts of a tree's shape, which show even in a block too small to diverge or conflict much."""

from collections import defaultdict

import numpy as np

from reducelab.sim.events import Access, Observer, Path
from reducelab.sim.lanes import WARP, Array, Lanes, Value
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.region import expand

MOST_ACCESSES = 200  # the first block's tree is over long before this


class Patterns(Observer):
    def __init__(self) -> None:
        self.lane_gaps: dict[int, set[int]] = defaultdict(set)
        """For each distance above 1 between working lanes, the lines that show it."""
        self.slot_gaps: dict[int, set[int]] = defaultdict(set)
        """The same for the distance between the shared slots of neighbouring lanes."""
        self.barrier_loops: set[int] = set()
        """The lines of block barriers that the compiler left inside a loop."""
        self._accesses = 0
        self._seen: set[BasicBlock] = set()

    def takes_turns_together(self, path: Path) -> bool:
        return True

    def on_block(self, block: BasicBlock, lanes: Lanes) -> None:
        # A loop counts even if it makes no turn: it still has to be tested.
        waiting = [block]
        while waiting:
            if (each := waiting.pop()) not in self._seen:
                self._seen.add(each)
                waiting += each.successors
                inside = (i for member in each.loop for i in member.instructions)
                self.barrier_loops |= {i.place.line for i in inside if i.is_block_barrier}

    def on_access(self, access: Access, values: list[Value]) -> None:
        if access.region.space != "shared" or self._accesses >= MOST_ACCESSES:
            return
        self._accesses += 1
        threads, offsets = _first_warp(access)
        lane_gaps, slot_gaps = set(np.diff(threads).tolist()), set(np.diff(offsets).tolist())
        if len(lane_gaps) != 1 or len(slot_gaps) != 1:
            return
        lanes, slots = lane_gaps.pop(), slot_gaps.pop() // access.size
        if lanes > 1:
            self.lane_gaps[lanes].add(access.instruction.place.line)
        elif slots > 1:
            self.slot_gaps[slots].add(access.instruction.place.line)


def _first_warp(access: Access) -> tuple[Array, Array]:
    """Its active threads in the access's first block, and their offsets."""
    lanes = access.lanes
    threads, offsets = lanes.rows.index, lanes.spread(expand(access.at))[:, 0]
    chosen = threads < WARP if lanes.active is None else (threads < WARP) & lanes.active[:, 0]
    return threads[chosen], offsets[chosen]
