"""Barriers for some of a block's warps: PTX's `bar.sync` and `bar.arrive` with a thread count."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from reducelab.sim.batch import Batch
from reducelab.sim.frame import Frame
from reducelab.sim.groups import Group, lane_masks, take
from reducelab.sim.instructions.types import DTYPES
from reducelab.sim.lanes import WARP, Array, Lanes, Value, union
from reducelab.sim.operands import Unsupported, typed_reader
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.undefined import first_lane


class NamedBarriers:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self.waiting: dict[BasicBlock, list[Frame]] = defaultdict(list)

    def release(self, groups: list[Group]) -> list[Group]:
        """Open one barrier of the form `bar.sync NUMBER, THREADS`, in every block where it is full.

        `bar.arrive` waits here too, which is one of the schedules that a card may choose.
        """
        if not groups:
            return []
        by_number: dict[int, list[tuple[Group, Value, Lanes]]] = defaultdict(list)
        for block, frame in groups:
            numbers = _operand(block, frame, 0)
            for number in np.unique(frame.lanes.flatten(numbers)).tolist():
                if lanes := frame.lanes.where(numbers == number):
                    by_number[number].append(((block, frame), numbers == number, lanes))
        for waiters in by_number.values():
            arrived = _warp_bits(self._batch, [lanes for _, _, lanes in waiters])
            threads = WARP * np.bitwise_count(arrived).astype(np.int64)
            released = []
            for (block, frame), chosen, _ in waiters:
                full = threads[None, frame.lanes.columns.pick] >= _operand(block, frame, 1)
                released += take(self.waiting, block, frame, chosen & full)
            if released:
                waited = [f.lanes for b, f in released if not _only_arrives(b)]
                lanes = union([frame.lanes for _, frame in released])
                for observer in self._batch.observers:
                    observer.on_named_barrier(lanes, arrived, _warp_bits(self._batch, waited))
                return released
        return []

    def stop(self, groups: list[Group]) -> None:
        places = [block.instructions[-1].place for block, _ in groups]
        if any(_only_arrives(block) for block, _ in groups):
            self._batch.faults.stop("unsupported", places, "cannot run ahead of a `bar.arrive`")
        who = self._batch.who(*first_lane(groups[0][1].lanes))
        self._batch.faults.stop("barrier", places, f"{who} waits for more threads than ever come")


def _warp_bits(batch: Batch, parts: Iterable[Lanes]) -> Array:
    """For each block of the batch, a bit for each warp that has a lane in these parts."""
    present = lane_masks(batch.lanes, parts) != 0
    return np.asarray((present << np.arange(present.shape[1])).sum(axis=1), np.uint32)


def is_named(barrier: Instruction) -> bool:
    """Whether it says how many threads take part."""
    votes = "red" in barrier.modifiers
    if "cluster" in barrier.modifiers or (votes and len(barrier.sources) > 2):
        raise Unsupported
    return len(barrier.sources) - votes > 1


def _only_arrives(block: BasicBlock) -> bool:
    return "arrive" in block.instructions[-1].modifiers


def _operand(block: BasicBlock, frame: Frame, position: int) -> Value:
    return typed_reader(block.instructions[-1].sources[position], DTYPES["u32"])(frame)
