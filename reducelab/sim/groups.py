"""Groups of threads that wait at an instruction, and the warps that they are in."""

from collections.abc import Iterable

import numpy as np

from reducelab.sim.frame import Frame, join
from reducelab.sim.lanes import WARP, Array, Lanes, Value
from reducelab.sim.ptx.flow import BasicBlock

Group = tuple[BasicBlock, Frame]
"""Threads, and the basic block whose last instruction they are at."""


def _live(block: BasicBlock) -> frozenset[str]:
    last = block.instructions[-1]
    return block.live_after.difference(last.writes).union(last.reads)


def joined_groups(room: dict[BasicBlock, list[Frame]]) -> list[Group]:
    for block, frames in room.items():
        room[block] = [join(frames, _live(block))]
    return [(block, room[block][0]) for block in sorted(room, key=lambda block: block.index)]


def take(
    room: dict[BasicBlock, list[Frame]], block: BasicBlock, frame: Frame, ready: Value
) -> list[Group]:
    going, staying = frame.lanes.partition(ready)
    if not going:
        return []
    del room[block]
    if staying:
        frame, *room[block] = frame.fork([going, staying], _live(block))
    # A frame that was joined or forked while it waited does not know what is about to be written.
    frame.written.update(block.instructions[-1].writes)
    return [(block, frame)]


def _place(lanes: Lanes) -> tuple[Array, Array]:
    return lanes.columns.index[:, None], np.unique(lanes.rows.index // WARP)


def lane_masks(batch: Lanes, parts: Iterable[Lanes]) -> Array:
    """A (columns, warps) table of the lanes in these parts, for the whole batch."""
    table = np.zeros((batch.columns.size, -(-batch.rows.size // WARP)), np.uint32)
    for lanes in parts:
        table[_place(lanes)] |= lanes.warp_masks
    return table


def own_mask(table: Array, lanes: Lanes) -> Array:
    return lanes.from_warps(table[_place(lanes)])
