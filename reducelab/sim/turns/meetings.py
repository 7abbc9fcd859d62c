"""Barriers and warp-wide instructions in turns that run together, where nobody may have to wait."""

import numpy as np

from reducelab.sim.frame import Frame
from reducelab.sim.lanes import WARP
from reducelab.sim.operands import Step, Unsupported
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.turns.setbacks import Abandoned
from reducelab.sim.waiting import cross_barrier
from reducelab.sim.warps import masks_disagree, meet, members, own_bit


def meeting_step(instruction: Instruction) -> Step:
    def at_barrier(frame: Frame) -> None:
        if frame.lanes.count < frame.batch.threads * frame.lanes.columns.size:
            raise Abandoned
        cross_barrier(instruction, frame)

    def in_warps(frame: Frame) -> None:
        lanes = frame.lanes
        try:
            mask = members(instruction, frame)
        except Unsupported:
            raise Abandoned from None
        if mask.ndim or not mask == lanes.active_mask.min() == 0xFFFFFFFF:
            existing = (1 << np.minimum(frame.batch.threads - (lanes.threads & -WARP), WARP)) - 1
            odd = (mask & own_bit(lanes) == 0) | (mask & ~lanes.active_mask & existing != 0)
            if lanes.where(odd | masks_disagree(lanes, mask) if mask.ndim else odd):
                raise Abandoned
        meet([(instruction, frame)])

    return at_barrier if instruction.is_block_barrier else in_warps
