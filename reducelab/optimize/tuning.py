"""Search for the fastest way to launch one reduction, turning one knob at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from reducelab.devices.card import WARP, Card
from reducelab.devices.protocol import Device
from reducelab.errors import ReducelabError
from reducelab.findings import Finding
from reducelab.formula.answers import judge
from reducelab.formula.dtypes import find_dtype
from reducelab.formula.ops import Op, find_op
from reducelab.formula.reference import Expected
from reducelab.harness.case import Case, contiguous
from reducelab.harness.host_memory import require_memory
from reducelab.harness.ladder import Progress
from reducelab.harness.layout import normalise_axes
from reducelab.harness.program import require_whole
from reducelab.harness.settings import DEFAULT_DTYPE, DEFAULT_OP, Settings
from reducelab.harness.shape import shape_of
from reducelab.optimize import stored_tunings
from reducelab.optimize.array_problems import reduction_problem
from reducelab.optimize.defaults import WORTH_SPLITTING, Choice, fastest, with_choice
from reducelab.optimize.emitter.kernel import Kernel, emit
from reducelab.optimize.moves import MOST_BLOCKS, IllegalMove
from reducelab.optimize.problem import Problem
from reducelab.optimize.reading import widest_loads
from reducelab.optimize.running import Run

BLOCKS = (64, 128, 256, 512, 1024)
LOADS = (1, 2, 4, 8, 16)
FACTORS = tuple(2**k for k in range(11))
BLOCKS_AN_SM = (1, 2, 4, 8, 16, 32)
ROUNDS = 2
MERGES = 22
"""The roundings of two cross-thread steps, and of a last division."""
NOISE = 0.01
"""A choice must gain this share of the default's time to replace it."""


@dataclass(frozen=True)
class Candidate:
    choice: Choice
    time_us: float | None = None
    """A wrong candidate has no time."""
    spread_us: float | None = None
    findings: tuple[Finding, ...] = ()


@dataclass
class Search:
    """Bad settings are refused when it is made. The caller collects what `run` yields."""

    settings: Settings
    device: Device
    candidates: list[Candidate] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings = self.settings
        require_whole("seed", settings.seed, 0, 2**64 - 1)
        self.op = find_op(settings.op or DEFAULT_OP, find_dtype(settings.dtype or DEFAULT_DTYPE))
        self.shape = shape_of(settings, None)
        self.axes = normalise_axes(settings.axis, len(self.shape))
        self.layout = contiguous(self.op, self.shape, self.axes)
        if 0 in self.shape:
            raise ReducelabError("an empty array leaves nothing to tune: give a size from 1 up")
        outputs = self.layout.rows * len(self.op.roots)
        require_memory(math.prod(self.shape), self.op.dtype.itemsize, outputs)
        problem = reduction_problem(self.op, self.layout)
        # Results as wide as the accumulators, in which a sum of the test input is exact.
        wide = (replace(each, dtype=each.node.dtype) for each in problem.tree.outputs)
        self.problem = replace(problem, tree=replace(problem.tree, outputs=tuple(wide)))
        self.default = Choice.of(fastest(self.problem, self.device.card))

    def kernel(self, choice: Choice) -> Kernel:
        return emit(with_choice(self.problem, self.device.card, choice))

    @property
    def knobs(self) -> tuple[str, ...]:
        return ("loads", "grid", "block") + (() if self.layout.flat else ("factor",))

    @property
    def best(self) -> Candidate | None:
        """The fastest right candidate, or the default if that is as fast within the noise."""
        right = (each for each in self.candidates if not each.findings)
        fastest = min(right, key=lambda each: each.time_us or 0, default=None)
        if fastest is None:
            return None
        for each in self.candidates:
            if each.choice == self.default and each.time_us and fastest.time_us:
                noise = max(NOISE * each.time_us, each.spread_us or 0)
                return each if each.time_us - fastest.time_us <= noise else fastest
        return fastest

    def run(self, progress: Progress | None = None) -> Iterator[Candidate]:
        case = Case.generate(self.op, self.shape, self.axes, self.settings.seed)
        buffer, tried = self.device.upload(case.data, "x"), set()
        try:
            for share, choice in self._proposals():
                if choice not in tried:
                    tried.add(choice)
                    if progress:
                        progress(f"candidate {len(tried)}", share)
                    if candidate := self._try(choice, case, buffer.address):
                        yield candidate
        finally:
            self.device.free(buffer)

    def _proposals(self) -> Iterator[tuple[float, Choice]]:
        card = self.device.card
        # An earlier winner goes first, so that a search cut short cannot replace it unheard.
        if self.device.timing == "measured" and (
            kept := stored_tunings.look_up(card, self.op, self.layout)
        ):
            yield 0, kept
        yield 0, self.default
        turns = self.knobs * ROUNDS
        for turn, knob in enumerate(turns):
            start = best.choice if (best := self.best) else self.default
            for choice in neighbours(start, knob, self.problem, card):
                yield turn / len(turns), choice

    def _try(self, choice: Choice, case: Case, address: int) -> Candidate | None:
        try:
            kernel = self.kernel(choice)
        except IllegalMove:
            return None
        with Run([kernel], self.device, {"x": address}) as run:
            (outcome,) = outcomes = self.device.run(run.launches)
            if outcome.findings:
                return Candidate(choice, findings=tuple(outcome.findings))
            answers = tuple(map(self.layout.shape_output, run.read().values()))
            depth = -(-self.layout.length // (choice.factor * choice.grid)) + choice.grid + MERGES
            if wrong := judge(
                self.op, answers, as_divided(self.op, case.expected), depth, case.data.size
            ):
                return Candidate(choice, findings=(wrong,))
            timing = self.device.time(run.launches, outcomes)
        return Candidate(choice, timing.total_us, timing.spread_us)


def as_divided(op: Op, expected: tuple[Expected, ...]) -> tuple[Expected, ...]:
    """An emitted kernel divides a mean's exact sum, which rounds the count and the answer."""
    return tuple(
        replace(each, bound=3 * root.number.roundoff * np.abs(each.values))
        if root.name == "mean"
        else each
        for root, each in zip(op.roots, expected, strict=True)
    )


def neighbours(start: Choice, knob: str, problem: Problem, card: Card) -> list[Choice]:
    """`start` with one knob turned, to each value that leaves most of the threads with work."""
    wide = widest_loads(problem)
    packets, lanes = -(-problem.length // wide.along), -(-problem.rows // wide.across)
    if knob == "loads":
        most = -(-packets // (start.factor * start.grid))
        return [replace(start, loads=loads) for loads in LOADS if loads <= most]
    if knob == "grid":
        blocks = -(-lanes // (start.block // start.factor))
        useful = min(-(-packets // start.factor), MOST_BLOCKS)
        grids = {min(useful, -(-card.sms * k // blocks)) for k in BLOCKS_AN_SM}
        if useful < card.sms:  # so small a job may be quickest on very few blocks
            grids |= {1, -(-useful // 4), -(-useful // 2)}
        return [replace(start, grid=grid) for grid in sorted(grids)]
    if knob == "block":
        rows = start.block // start.factor
        pairs = [(block, block if rows == 1 else start.factor) for block in BLOCKS]
    else:
        pairs = [(max(start.block, factor), factor) for factor in FACTORS]
    return [
        _resized(start, block, factor, packets)
        for block, factor in pairs
        if block % factor == 0
        and (not wide.nest.kept or factor < 2 * packets)
        and block // factor < 2 * max(lanes, WARP * wide.nest.columns)
    ]


def _resized(start: Choice, block: int, factor: int, packets: int) -> Choice:
    """A long row keeps its number of threads, on more blocks or fewer."""
    split = start.grid > 1 or packets // factor > WORTH_SPLITTING
    grid = min(max(1, start.grid * start.factor // factor), MOST_BLOCKS) if split else 1
    loads = max(1, min(start.loads, packets // (factor * grid)))
    return Choice(block, loads, grid, factor)
