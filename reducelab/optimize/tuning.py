"""The fastest stage for a layout, and the few numbers that say how to launch it."""

from dataclasses import dataclass, replace

from reducelab.devices.card import Card
from reducelab.formula.ops import Op
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel, stage_for_axes
from reducelab.harness.layout import Layout
from reducelab.harness.passes import Plan
from reducelab.harness.planning import plan_passes
from reducelab.harness.program import LARGEST_SHARED, Program
from reducelab.harness.schedule import batched, given_schedule
from reducelab.harness.settings import Settings


@dataclass(frozen=True)
class Choice:
    """What `reducelab tune` searches."""

    block: int
    loads: int
    """Loads that a thread has in flight. Each brings 16 bytes where the layout allows."""
    grid: int
    """Blocks that share a row. A whole array is one row."""
    factor: int
    """Threads of a block that share a row."""

    @classmethod
    def of(cls, plan: Plan) -> "Choice":
        if schedule := plan.schedule:
            return cls(schedule.block, schedule.loads, schedule.splits, schedule.factor)
        block = plan.program.block
        return cls(block, plan.program.per_thread, plan.passes[0].grid[0], block)


def plan_fastest(op: Op, layout: Layout, card: Card, choice: Choice | None = None) -> Plan:
    """Stage 9 for a whole array, and otherwise stage 11. With no choice, the shape decides."""
    program = _program(op, layout)
    if choice is None:
        return plan_passes(program, layout, card)
    if layout.flat:
        program = replace(program, block=choice.block, per_thread=choice.loads, grid=choice.grid)
        return plan_passes(program, layout, card)
    schedule = given_schedule(layout, choice.block, choice.factor, choice.grid, choice.loads)
    return plan_passes(
        program, layout, card, batched(schedule, layout, card, op.accumulator.itemsize)
    )


def _program(op: Op, layout: Layout) -> Program:
    program = configure(open_kernel("peak") if layout.flat else stage_for_axes(), Settings())
    block = program.block
    # Room for many fused ops' accumulators, even once their indices are 64 bits wide.
    while 2 * block * op.accumulator.itemsize > LARGEST_SHARED:
        block //= 2
    return replace(program, op=op, block=block)
