"""Fits the timing model to published times, and judges it on cards that the fit has not seen."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from reducelab.devices.card import Card, load_card
from reducelab.devices.model.estimate import Constants, estimate
from reducelab.devices.model.published import PAPER_CARD, PublishedTime, published
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.case import Case, attempt, contiguous
from reducelab.harness.configure import configure
from reducelab.harness.kernels import open_kernel
from reducelab.harness.planning import plan_passes
from reducelab.harness.settings import Settings

EXPECTED = Constants(
    issue_cycles=1.3, barrier_slots=3, dependent_cycles=4, memory_latency_us=0.45, sharpness=3
)
"""What the hardware suggests. The fit starts here, and is pulled gently back."""
PULL = 0.15
USUAL_BLOCK = 256
"""For rows that do not give their block size."""
BASE_CLOCK_MHZ = {"V100": 1312, "A100-PCIE-40GB": 765}
"""Nsight Compute holds a card at its base clock, and these rows do not give theirs."""
TURNS = 8


@dataclass(frozen=True)
class Comparison:
    published: PublishedTime
    card: Card
    """At the clock that the published time is taken to have had."""
    modelled_us: float

    @property
    def error(self) -> float:
        """As a share of the published time. Positive means that the model is slower."""
        return self.modelled_us / self.published.time_us - 1


@dataclass(frozen=True)
class Sample:
    """A published time, beside our stage's first pass at that size. Later passes add under 1%."""

    published: PublishedTime
    card: Card
    blocks: int
    block: int
    shared: int
    counters: dict[str, float]

    def compare(self, constants: Constants | None = None) -> Comparison:
        time = estimate(self.card, self.blocks, self.block, self.shared, self.counters, constants)
        return Comparison(self.published, self.card, time.time_us)


def fit(without: str | None = None) -> Constants:
    """The constants that best explain the published times, less those of the card named."""
    chosen = [sample for sample in samples() if sample.card.name != without]
    start = np.log(astuple(EXPECTED))

    def misses(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
        constants = Constants(*np.exp(logarithms))
        errors = np.log1p([sample.compare(constants).error for sample in chosen])
        return np.concatenate([errors, PULL * (logarithms - start)])

    best = least_squares(misses, start).x
    return Constants(*(round(float(value), 3) for value in np.exp(best)))


def held_out() -> list[Comparison]:
    """Every published row against the model, fitted without that row's card."""
    constants = {name: fit(name) for name in {sample.card.name for sample in samples()}}
    return [sample.compare(constants[sample.card.name]) for sample in samples()]


def mean_errors(comparisons: Sequence[Comparison]) -> dict[str, float]:
    """Each card's mean absolute error."""
    return {
        name: fmean(abs(each.error) for each in comparisons if each.card.name == name)
        for name in dict.fromkeys(each.card.name for each in comparisons)
    }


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
