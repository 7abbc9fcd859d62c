"""Counts our stages at the sizes of the published times, for the timing model's fit."""

from dataclasses import replace
from functools import cache

from reducelab.devices.card import load_card
from reducelab.devices.model.fit import Sample
from reducelab.devices.model.published import PAPER_CARD, PublishedTime, published
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.case import Case, attempt, contiguous
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.planning import plan_passes
from reducelab.harness.settings import Settings

USUAL_BLOCK = 256
"""For rows that do not give their block size."""
BASE_CLOCK_MHZ = {"V100": 1312, "A100-PCIE-40GB": 765}
"""Nsight Compute holds a card at its base clock, and these rows do not give theirs."""
TURNS = 8


@cache
def samples() -> tuple[Sample, ...]:
    """The paper's card is left out: it has no caches, and half-warps use its banks."""
    return tuple(_sample(row) for row in published() if row.card != PAPER_CARD)


def _sample(row: PublishedTime) -> Sample:
    card = load_card(row.card.partition("-")[0])
    card = replace(card, clock_mhz=row.clock_mhz or BASE_CLOCK_MHZ.get(row.card, card.clock_mhz))
    # Always f32: the published integer kernels also add 32 bits at a time, where ours add 64.
    block = row.block or USUAL_BLOCK
    program = configure(open_kernel(row.stage), Settings(block=block, grid=row.grid))
    step = plan_passes(program, contiguous(program.op, (row.n,)), card).passes[0]
    blocks = step.grid[0]
    per_block = _per_block(row.stage, block, row.n / (blocks * block * program.per_thread))
    counters = {name: count * blocks for name, count in per_block.items()}
    return Sample(row, card, blocks, block, step.shared, counters)


def _per_block(stage: int, block: int, turns: float) -> dict[str, float]:
    """One block's counters. A long loop's are extended from those of two short ones."""
    if turns <= 1:
        return dict(_simulated(stage, block, 1))
    short, longer = _simulated(stage, block, TURNS), _simulated(stage, block, 2 * TURNS)
    return {
        name: short[name] + (longer[name] - short[name]) * (turns / TURNS - 1) for name in short
    }


@cache
def _simulated(stage: int, block: int, turns: int) -> dict[str, int]:
    program = configure(open_kernel(stage), Settings(block=block, grid=1))
    case = Case.generate(program.op, (turns * block * program.per_thread,))
    return attempt(program, case, SimulatedDevice(load_card("t4"))).outcomes[0].counters
