"""Threads that wait for others: at a block barrier, or at a warp-wide instruction."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from reducelab.sim.batch import Batch
from reducelab.sim.frame import Frame
from reducelab.sim.groups import Group, joined_groups, lane_masks, own_mask, take
from reducelab.sim.instructions.types import DTYPES
from reducelab.sim.lanes import Array, Lanes, Value
from reducelab.sim.named_barriers import NamedBarriers, is_named
from reducelab.sim.operands import typed_reader
from reducelab.sim.ptx.flow import BasicBlock, lies_beyond
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.split import narrow
from reducelab.sim.undefined import at_lane, first_lane, require_defined
from reducelab.sim.warps import masks_disagree, meet, members, own_bit

_FAIRNESS = 64  # how often barriers open in step, in case one block is waiting for another
_WORK_OF_A_WAIT = 50
_WORK_OF_A_WARP_WAIT = 300


class WaitingRoom:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._at_barrier: dict[BasicBlock, list[Frame]] = defaultdict(list)
        self._at_warp_op: dict[BasicBlock, list[Frame]] = defaultdict(list)
        self._named = NamedBarriers(batch)
        self._openings = 0

    def __bool__(self) -> bool:
        return bool(self._at_barrier or self._at_warp_op or self._named.waiting)

    @property
    def lanes(self) -> list[Lanes]:
        rooms = self._at_barrier, self._at_warp_op, self._named.waiting
        return [frame.lanes for room in rooms for frames in room.values() for frame in frames]

    def pass_barrier(self, block: BasicBlock, frame: Frame) -> bool:
        """Go straight through if whole blocks have come; otherwise wait."""
        if is_named(block.instructions[-1]):
            self._named.waiting[block].append(frame)
            return False
        if frame.lanes.count == self._batch.threads * frame.lanes.columns.size:
            cross_barrier(block.instructions[-1], frame)
            return True
        self._at_barrier[block].append(frame)
        return False

    def pass_warp_op(self, block: BasicBlock, frame: Frame) -> bool:
        """Go straight through if every lane that the masks name has come; otherwise wait."""
        instruction, lanes = block.instructions[-1], frame.lanes
        mask = members(instruction, frame)
        partial = mask.ndim or mask != 0xFFFFFFFF
        if partial and (unnamed := lanes.where(mask & own_bit(lanes) == 0)):
            self._stop(instruction, frame, unnamed, "leaves out its own lane")
        if mask.ndim and (odd := lanes.where(masks_disagree(lanes, mask))):
            self._stop(instruction, frame, odd, "names lanes that pass a different one")
        self._batch.launch.work += lanes.area // 256
        missing = mask & ~lanes.active_mask
        if np.count_nonzero(missing) and lanes.where(missing & self._existing(lanes) != 0):
            self._at_warp_op[block].append(frame)
            return False
        meet([(instruction, frame)])
        return True

    def require_not_skipped(self, block: BasicBlock, lanes: Lanes) -> None:
        """These threads are about to run `block`: have they left others waiting before it?

        One that returns is not waited for. One that steps round the wait and works on is a fault.
        """
        waits_too = any(last.is_block_barrier for last in block.instructions[-1:])
        for barrier, frames in self._at_barrier.items():
            if not waits_too and lies_beyond(block, barrier):
                for frame in frames:
                    self.require_apart(barrier, frame.lanes, lanes, "skips it", None)
        for call, frames in self._at_warp_op.items():
            if lies_beyond(block, call):
                instruction, gone = call.instructions[-1], lane_masks(self._batch.lanes, [lanes])
                for frame in frames:
                    named = members(instruction, frame) & own_mask(gone, frame.lanes)
                    if guilty := frame.lanes.where(named != 0):
                        self._stop(instruction, frame, guilty, "names lanes that skip the call")

    def release(self, paused: Sequence[Lanes]) -> list[Group]:
        """Call when nothing else can run. Threads that are nowhere to be seen have exited."""
        at_warp_op, at_barrier = joined_groups(self._at_warp_op), joined_groups(self._at_barrier)
        at_named = joined_groups(self._named.waiting)
        by_warp = at_warp_op + at_named
        for groups, work in ((by_warp, _WORK_OF_A_WARP_WAIT), (at_barrier, _WORK_OF_A_WAIT)):
            self._batch.launch.work += sum(work + frame.lanes.area // 64 for _, frame in groups)
        elsewhere = [*paused, *(frame.lanes for _, frame in by_warp)]
        if at_warp_op:
            alive = lane_masks(
                self._batch.lanes, [*elsewhere, *(frame.lanes for _, frame in at_barrier)]
            )
            if released := self._release_warps(at_warp_op, alive):
                return released
        if released := self._named.release(at_named) or self._release_blocks(at_barrier, elsewhere):
            return released
        if at_warp_op and not paused:
            block, frame = at_warp_op[0]
            instruction = block.instructions[-1]
            stuck = (
                members(instruction, frame)
                & own_mask(alive, frame.lanes)
                & ~frame.lanes.active_mask
            )
            problem = "names lanes that are waiting somewhere else and will never come"
            self._stop(instruction, frame, frame.lanes.where(stuck != 0) or frame.lanes, problem)
        if at_named and not paused:
            self._named.stop(at_named)
        return []

    def _existing(self, lanes: Lanes) -> Value:
        """A block's last warp may be short, and nobody waits for the lanes that it lacks."""
        return narrow(self._batch.lanes.active_mask, self._batch.lanes, lanes)

    def _release_warps(self, groups: list[Group], alive: Array) -> list[Group]:
        released: list[Group] = []
        for opcode in dict.fromkeys(block.instructions[-1].opcode for block, _ in groups):
            alike = [group for group in groups if group[0].instructions[-1].opcode == opcode]
            awaited = alive & ~lane_masks(self._batch.lanes, [frame.lanes for _, frame in alike])
            meeting = []
            for block, frame in alike:
                ready = members(block.instructions[-1], frame) & own_mask(awaited, frame.lanes) == 0
                meeting += take(self._at_warp_op, block, frame, ready)
            if meeting:
                meet([(block.instructions[-1], frame) for block, frame in meeting])
            released += meeting
        return released

    def _release_blocks(self, groups: list[Group], elsewhere: list[Lanes]) -> list[Group]:
        for number, (block, frame) in enumerate(groups):
            for other, its_frame in groups[number + 1 :]:
                where = f"waits at another barrier, at {other.instructions[-1].place}"
                self.require_apart(block, frame.lanes, its_frame.lanes, where, other)
        busy = np.zeros(len(self._batch.blocks), bool)
        for lanes in elsewhere:
            busy[lanes.columns.pick] = True
        released: list[Group] = []
        self._openings += 1
        for block, frame in groups:
            if not released or self._openings % _FAIRNESS == 0:
                complete = ~busy[None, frame.lanes.columns.pick]
                released += take(self._at_barrier, block, frame, complete)
        for block, frame in released:
            cross_barrier(block.instructions[-1], frame)
        return released

    def require_apart(
        self, block: BasicBlock, here: Lanes, there: Lanes, what: str, other: BasicBlock | None
    ) -> None:
        """It is a fault if a block has threads both at this barrier and `there`."""
        shared = np.intersect1d(here.columns.index, there.columns.index)
        if not len(shared):
            return
        threads = [
            first_lane(lanes.where(lanes.columns.index[None, :] == shared[0]) or lanes)[0]
            for lanes in (here, there)
        ]
        places = [each.instructions[-1].place for each in (block, other) if each]
        self._batch.faults.stop(
            "barrier",
            places,
            f"{self._batch.who(threads[0], shared[0])} waits at the barrier at {places[0]}, "
            f"but thread {threads[1]} {what}",
            threads=threads,
            block=int(self._batch.blocks[shared[0]]),
        )

    def _stop(self, instruction: Instruction, frame: Frame, guilty: Lanes, problem: str) -> None:
        thread, column = first_lane(guilty)
        mask = int(at_lane(members(instruction, frame), frame.lanes, thread, column))
        self._batch.faults.stop(
            "mask" if instruction.writes else "warp barrier",
            [instruction.place],
            f"{self._batch.who(thread, column)} passes the mask {mask:#010x}, which {problem}",
            thread=thread,
            block=int(self._batch.blocks[column]),
        )


def cross_barrier(instruction: Instruction, frame: Frame) -> None:
    lanes, batch = frame.lanes, frame.batch
    if instruction.writes:  # __syncthreads_count, _and and _or
        require_defined(frame, instruction.reads, instruction, "is used")
        taking_part = lanes.spread(True if lanes.active is None else lanes.active)
        vote = typed_reader(instruction.sources[-1], DTYPES["pred"])(frame)
        ayes = (vote & taking_part).sum(axis=0, keepdims=True, dtype=np.uint32)
        answers = {"popc": ayes, "or": ayes > 0, "and": ayes == taking_part.sum(axis=0)}
        frame[instruction.writes[0]] = next(
            answers[m] for m in instruction.modifiers if m in answers
        )
        frame.mark(instruction.writes[0], None)
    for observer in batch.observers:
        observer.on_barrier(instruction, lanes, None)
