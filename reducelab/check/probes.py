"""The inputs that a kernel is tried on, smallest first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reducelab.check.formula_values import negated, with_weight, with_winners
from reducelab.check.special_values import (
    DESCRIPTIONS,
    NOT_FINITE,
    STYLE_DESCRIPTIONS,
    Special,
    suits,
    with_special,
)
from reducelab.check.values import Style, contenders, is_extreme, is_sum, summands
from reducelab.devices.card import WARP, Card
from reducelab.errors import ReducelabError
from reducelab.formula import samples
from reducelab.formula.ops import ARGS, Op
from reducelab.harness.case import Case, styled_case
from reducelab.harness.geometry import fitted, growth
from reducelab.harness.program import Program
from reducelab.harness.settings import Settings
from reducelab.harness.shape import Shape, shape_for
from reducelab.sim.schedule import Schedule

# Primes, so that every block and every wide load meets a ragged end. The steps between them are
# short enough for one launch's cost to foretell the next one's.
MILESTONES = (1_031, 4_099, 20_011, 100_003)
LARGEST_SECOND_LAP = 2**21
MOST_THREADS = 2**26
SHAPES = (
    ((1, 1), 1),
    ((3, 33), 1),
    ((37, 7), 1),
    ((33, 5), 0),
    ((5, 1_031), 1),
    ((67, 131), 0),
    ((3, 40, 101), (0, 2)),
    ((2, 52_000), 1),
    ((90_001, 2), 1),
)
"""For a kernel that reduces along axes: short rows, long rows and columns, each with its axes."""


@dataclass(frozen=True)
class Promise:
    """The inputs that a kernel is meant for, where that is not simply all of them."""

    shapes: tuple[Shape, ...] = ()
    """If any are given, no others are tried."""
    ranges: tuple[tuple[int, int], ...] = ()
    """Whole numbers to try at every essential size, as well as the usual values."""
    also: tuple[Shape, ...] = ()
    """Shapes to try as well as the usual ones."""


def promise_of(program: Program, settings: Settings) -> Promise:
    """From --n SIZES and --shape."""
    given = [*settings.sizes, *filter(None, [settings.shape])]
    if any(0 in shape for shape in given):
        raise ReducelabError("a kernel is checked on sizes from 1 up")
    return Promise(tuple(dict.fromkeys(shape_for(program, shape) for shape in given)))


@dataclass(frozen=True)
class Probe:
    shape: Shape
    style: Style = "plain"
    winner: int = -1
    """Where the extreme is planted."""
    axis: int | tuple[int, ...] | None = None
    essential: bool = False
    """Tried even on a small budget."""
    special: Special | None = None
    between: tuple[int, int] | None = None
    order: Schedule | None = None
    """The order in which blocks and warps run. None is all in step."""
    second_launch: bool = False
    fits: int | None = None
    """How many elements' sum must fit the type of a partial result, if not all of them."""

    # For a formula.
    values: samples.Style = "plain"
    negated: bool = False
    reduction: int | None = None
    """The one whose winners are moved, to `winner` in the first row."""
    heavy: range | None = None
    """The places in its rows that get heavy elements, if there are several."""
    threads: int = 0
    """Those of the launch, where they are not in proportion to n."""

    @property
    def n(self) -> int:
        return math.prod(self.shape)

    @property
    def weight(self) -> int:
        """What the cost of simulating it grows with."""
        return self.n + self.threads

    @property
    def awkward(self) -> str | None:
        """What is unusual about its values, in words."""
        if self.special:
            return DESCRIPTIONS[self.special]
        if self.negated:
            return (
                "the elements are far below zero"
                if self.values == "offset"
                else DESCRIPTIONS["some zeros"]
            )
        return STYLE_DESCRIPTIONS.get(self.values)

    @property
    def is_finite(self) -> bool:
        return self.special not in NOT_FINITE and self.values not in ("masked", *samples.NOT_FINITE)

    def earlier_case(self, program: Program) -> Case | None:
        """For the launch before: an extreme that is left behind shows only if it would win."""
        op = program.op
        if program.whole_array and (is_extreme(op) or op.name in ARGS) and op.dtype.name != "bool":
            return Case.of(op, contenders(op, self.n, "wide", 1 % self.n, np.random.default_rng(0)))
        wide = replace(self, values="wide").case(program, variant=1) if program.tree else None
        return wide or self.case(program, variant=1)

    def case(self, program: Program, variant: int = 0) -> Case | None:
        """None if a formula has no such input."""
        if program.is_op:
            op = program.op.accumulating_in(program.works_in) if program.works_in else program.op
            return (
                None if self.special == "close" and program.works_in else self.for_op(op, variant)
            )
        case = styled_case(program, self.shape, self.values, self.n + variant)
        if case and self.reduction is not None:
            if self.heavy:
                return with_weight(program, case, self.reduction, self.heavy)
            return with_winners(program, case, self.reduction, self.winner)
        return negated(program, case) if case and self.negated else case

    def for_op(self, op: Op, variant: int = 0) -> Case:
        seed = self.n + max(self.winner, 0) + variant
        random = np.random.default_rng(seed)
        if self.between:
            values = random.integers(*self.between, self.shape, endpoint=True)
            return Case.of(op, values.astype(op.dtype.numpy), self.axis)
        case = self._ordinary(op, seed, random)
        if self.special:
            return Case.of(
                op, with_special(self.special, op, case.data, self.winner, random), self.axis
            )
        return case

    def _ordinary(self, op: Op, seed: int, random: np.random.Generator) -> Case:
        if is_sum(op):
            values = np.resize(summands(op, self.fits or self.n, self.style, random), self.shape)
            return Case.of(op, values, self.axis, sums_are_exact=True)
        if self.axis is None and is_extreme(op):
            return Case.of(op, contenders(op, self.n, self.style, self.winner, random))
        case = Case.generate(op, self.shape, self.axis, seed)
        if self.axis is None and op.name in ARGS:
            best = int(case.expected[0].values[0])
            case.data[[best, self.winner]] = case.data[[self.winner, best]]
            return Case.of(op, case.data)
        return case


def choose_probes(program: Program, card: Card, promise: Promise, largest_n: int) -> list[Probe]:
    if isinstance(program.grid, int) and program.grid * max(program.block, WARP) > MOST_THREADS:
        raise ReducelabError(
            f"a grid of {program.grid:,} blocks is too large to check: the limit is 2^26 threads, "
            "far more than a card holds, so use a smaller grid"
        )
    axis = None if program.whole_array else -1
    if program.whole_array and program.signature.pinned and not promise.shapes:
        promise = replace(promise, shapes=(fitted(program, (1,)),))
    if promise.shapes:
        sized = [Probe(shape, axis=axis, essential=True) for shape in promise.shapes]
        small, typical = sized[0], sized[-1]
    elif program.whole_array:
        sized = list(_sizes(program, card, largest_n))
        small, typical = Probe((2,)), Probe((2 * program.tile + program.tile // 2 + 3,))
    else:
        shapes = [each for each in SHAPES if program.takes_axes or each[1] == 1]
        sized = [Probe(shape, axis=axis, essential=True) for shape, axis in shapes]
        small = typical = sized[1]
    probes = [
        *sized,
        *(replace(p, between=each) for p in sized if p.essential for each in promise.ranges),
        *_values(program.op, small, typical),
        *_winners(program, card, typical, promised=bool(promise.shapes)),
    ]
    if promise.shapes:  # in the order that their author chose
        return list(dict.fromkeys(probes))
    probes = [replace(each, shape=fitted(program, each.shape)) for each in probes if each.n]
    fitting = (each for each in dict.fromkeys(probes) if each.n <= most_n(program, largest_n))
    return sorted(fitting, key=lambda probe: probe.n)


def most_n(program: Program, limit: int) -> int:
    """The limit, or less if the kernel's sizes are of a narrow type."""
    counts = (each.number for each in program.signature.slots if each.counts)
    sizes = counts if len(program.signature.scalars) <= len(program.signature.axes) else ()
    return min([limit, *(each.largest_whole for each in sizes if each)])


def lap(program: Program, card: Card) -> int:
    """The elements that one block covers, or a fixed grid in one turn of its loop."""
    grid = program.grid
    if isinstance(grid, tuple):
        return growth(program, (1,) * len(program.signature.axes), 0)[1] or program.tile
    if isinstance(grid, str):
        grid = card.sms * card.resident_blocks(program.block, program.shared_bytes)
    return program.tile * (grid or 1)


def _sizes(program: Program, card: Card, largest_n: int) -> Iterator[Probe]:
    block, tile, turn = program.block, program.tile, lap(program, card)
    # Past a warp, past a block, and on each side of a lap, with every remainder by four.
    essential = {1, WARP + 2, block + 1, tile + 1, turn - 1, turn + 1, 2 * tile, *MILESTONES}
    essential.add(2 * tile + tile // 2 + 3)
    if largest_n < LARGEST_SECOND_LAP:
        essential.add(largest_n)
    edges = {edge + step for edge in (WARP, block, tile, turn) for step in (-1, 0, 1)}
    # A loop that is unrolled, or that loads wide, starts its second lap only after several.
    second_lap = {n for n in (2 * turn + block + 1, 8 * turn + 7) if n <= LARGEST_SECOND_LAP}
    for n in sorted({2, 3} | edges | essential | second_lap):
        # A thread's own accumulator can overflow only once the thread has several elements.
        large = n >= MILESTONES[-1] and is_sum(program.op)
        yield Probe((n,), "large" if large else "plain", essential=n in essential)
    if is_sum(program.op) or is_extreme(program.op):
        yield Probe((MILESTONES[1],), "wide", MILESTONES[1] // 3)
    is_narrow = not program.number.floating and program.number.itemsize < 8
    if is_sum(program.op) and is_narrow and program.output == "partials" and not program.grid:
        yield Probe((4 * tile + 3,), "large", fits=2 * tile)


def _values(op: Op, small: Probe, typical: Probe) -> Iterator[Probe]:
    small, typical = replace(small, essential=True), replace(typical, essential=True)
    extra = replace(typical, essential=False)
    if is_sum(op) or is_extreme(op):
        yield replace(small, style="large", winner=0)
        yield replace(small, style="opposite", winner=small.n // 2, essential=False)
        yield replace(typical, style="opposite", winner=typical.n // 3)
        yield replace(extra, style="large", winner=typical.n // 2)
    # To a sum, a zero of either sign is much like any other number.
    compares = replace(typical, essential=not is_sum(op))
    specials = [
        replace(typical, special="some zeros"),
        replace(compares, special="zeros"),
        replace(compares, special="one zero"),
        replace(compares, special="-0.0"),
        replace(compares, special="ties"),
        replace(compares, special="fractions"),
        replace(compares, special="far from zero"),
        replace(small if is_sum(op) else compares, special="close", essential=compares.essential),
        *(replace(extra, special=each) for each in NOT_FINITE),
    ]
    if is_extreme(op):
        specials.append(replace(compares, style="opposite", special="-0.0"))
    yield from (each for each in specials if each.special and suits(each.special, op))


def _winners(program: Program, card: Card, typical: Probe, *, promised: bool) -> Iterator[Probe]:
    if program.op.name not in ("min", "max", *ARGS) or not program.whole_array:
        return
    block, tile, turn = program.block, program.tile, lap(program, card)
    for place in sorted({0, block - 1, tile - 1}):
        yield replace(typical, winner=min(place, typical.n - 1), essential=True)
    if promised:
        return
    for place in sorted({1, WARP - 1, WARP, block // 2, block, tile, 2 * tile - 1, turn - 1, turn}):
        yield Probe(
            (typical.n if place < typical.n else max(turn, place) + typical.n,), winner=place
        )
    yield Probe((MILESTONES[-1],), winner=0)
    yield Probe((MILESTONES[-1],), winner=2**16 + 1)
