"""Turn a basic block into Python functions, the first time that it runs."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from reducelab.sim.accesses import atomic_step, copy_group_step, fence_step, load_step, store_step
from reducelab.sim.arithmetic import arithmetic_step
from reducelab.sim.frame import Frame
from reducelab.sim.operands import Step, Unsupported
from reducelab.sim.printing import assert_step, printf_step
from reducelab.sim.ptx.dataflow import Dataflow
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.ptx.syntax import CLOSING_BRACE, Immediate, Instruction
from reducelab.sim.undefined import propagate


def _active_mask(instruction: Instruction, dataflow: Dataflow) -> Step:
    def step(frame: Frame) -> None:
        frame[instruction.writes[0]] = frame.batch.launch.active_mask(frame.lanes)
        frame.mark(instruction.writes[0], None)

    return step


# For each instruction that is not arithmetic: what makes its step, and its work.
_BUILDERS: dict[str, tuple[Callable[[Instruction, Dataflow], Step], int]] = {
    "ld": (load_step, 8),
    "ldu": (load_step, 8),
    "st": (store_step, 12),
    "atom": (atomic_step, 80),
    "red": (atomic_step, 80),
    "cp": (copy_group_step, 12),
    "membar": (fence_step, 1),
    "fence": (fence_step, 1),
    "activemask": (_active_mask, 1),
    "printf": (lambda instruction, _: printf_step(instruction), 1),
    "assert": (lambda instruction, _: assert_step(instruction), 1),
    "trap": (lambda instruction, _: assert_step(instruction), 1),
}
_HINTS = ("nanosleep", "prefetch", "prefetchu", "pmevent", "griddepcontrol", CLOSING_BRACE)
_LANES_IN_A_UNIT_OF_WORK = 2048


class Code(NamedTuple):
    steps: list[tuple[Step, Instruction, bool, tuple[str, ...]]]
    """Each step, its instruction, whether that is arithmetic, and the registers that then die."""
    ending: Instruction | None
    """The branch, barrier or warp-wide instruction that the scheduler must see to."""
    live_after: frozenset[str]
    work: int

    def run(self, frame: Frame, keep: bool = False) -> None:
        """With `keep`, registers that are no longer needed can still be looked at afterwards."""
        tainted = frame.tainted
        for step, instruction, is_arithmetic, dead in self.steps:
            if tainted and is_arithmetic:
                propagate(instruction, frame)
            step(frame)
            for name in () if keep else dead:
                frame.pop(name, None)
            if tainted:
                tainted.difference_update(dead)
        width = frame.lanes.area * len(self.steps) // _LANES_IN_A_UNIT_OF_WORK
        frame.batch.launch.work += self.work + width


@lru_cache(maxsize=8192)
def code_of(block: BasicBlock, dataflow: Dataflow) -> Code:
    body, ending = block.instructions, None
    if body and (
        body[-1].name in ("bra", "exit") or body[-1].is_block_barrier or body[-1].is_warp_wide
    ):
        *body, ending = body
    live = {*block.live_after, *(ending.reads if ending else ())}
    steps, work = [], 2
    for instruction in reversed(body):
        dead = tuple({*instruction.reads, *instruction.writes} - live)
        live = live.difference(instruction.writes).union(instruction.reads)
        if instruction.name in _HINTS:
            continue
        build, cost = _BUILDERS.get(instruction.name, (None, 1))
        try:
            step = build(instruction, dataflow) if build else arithmetic_step(instruction)
        except Unsupported as part:
            step = refusal(instruction, str(part))
        steps.append((step, instruction, not build, dead))
        work += cost
    return Code(steps[::-1], ending, block.live_after, work)


def refusal(instruction: Instruction, part: str = "") -> Step:
    """An unknown instruction is refused only if a thread reaches it."""
    if instruction.name == "call" and isinstance(what := instruction.operands[0], Immediate):
        part = what.text
    message = f"cannot run {part or f'the instruction `{instruction.opcode}`'}"
    return lambda frame: frame.batch.faults.stop("unsupported", [instruction.place], message)
