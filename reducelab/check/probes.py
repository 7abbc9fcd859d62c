"""The inputs that a kernel is tried on, smallest first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reducelab.check.values import Style, contenders, is_extreme, is_sum, summands
from reducelab.compiler.ptx import compile_ptx
from reducelab.devices.card import WARP, Card
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import Op
from reducelab.harness.case import Case
from reducelab.harness.passes import elements_per_block
from reducelab.harness.program import Program

# Primes, so that every block and every wide load meets a ragged end. The steps between them are
# short enough for one launch's cost to foretell the next one's.
MILESTONES = (1_031, 4_099, 20_011, 100_003)
LARGEST = 2**22 + 2**12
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
class Probe:
    shape: tuple[int, ...]
    style: Style = "plain"
    winner: int = -1
    """Where the extreme is planted."""
    axis: int | tuple[int, ...] | None = None
    essential: bool = False
    """Tried even on a kernel that is slow to simulate."""
    shuffled: bool = False
    """Whether the blocks run in a random order."""

    @property
    def n(self) -> int:
        return math.prod(self.shape)

    def case(self, op: Op) -> Case:
        seed = self.n + max(self.winner, 0)
        random = np.random.default_rng(seed)
        if self.axis is None and is_sum(op):
            return Case.of(op, summands(op, self.n, self.style, random), sums_are_exact=True)
        if self.axis is None and is_extreme(op):
            return Case.of(op, contenders(op, self.n, self.style, self.winner, random))
        case = Case.generate(op, self.shape, self.axis, seed)
        if self.axis is None and op.name in ("argmin", "argmax"):
            best = int(case.expected[0].values[0])
            case.data[[best, self.winner]] = case.data[[self.winner, best]]
            return Case.of(op, case.data)
        return case


def choose_probes(program: Program, card: Card) -> list[Probe]:
    if program.file.takes_axes:
        return [Probe(shape, axis=axis, essential=True) for shape, axis in SHAPES]
    if isinstance(program.grid, int) and program.grid * max(program.block, WARP) > MOST_THREADS:
        raise ReducelabError(
            f"a grid of {program.grid:,} blocks is too large to check: the limit is 2^26 threads, "
            "far more than a card holds, so use a smaller grid"
        )
    count = DTYPES[compile_ptx(program.unit()).parameters[2].dtype]
    probes: dict[Probe, None] = dict.fromkeys(_probes(program, card))
    fitting = (each for each in probes if 1 <= each.n <= min(LARGEST, count.largest_whole))
    return sorted(fitting, key=lambda probe: probe.n)


def _probes(program: Program, card: Card) -> Iterator[Probe]:
    op, block, tile = program.op, program.block, elements_per_block(program)
    grid = program.grid
    if isinstance(grid, str):
        grid = card.sms * card.resident_blocks(block, program.shared_bytes)
    lap = tile * (grid or 1)
    edges = {WARP, block, tile, lap}
    ragged = 2 * tile + tile // 2 + 3
    essential = {1, tile + 1, lap + 1, *MILESTONES}
    sizes = {2, 3, 2 * tile, ragged, *(edge + step for edge in edges for step in (-1, 0, 1))}
    # A loop that is unrolled, or that loads wide, starts its second lap only after several.
    second_lap = {n for n in (2 * lap + block + 1, 8 * lap + 7) if n <= LARGEST_SECOND_LAP}
    for n in sorted(sizes | essential | second_lap):
        probe = Probe((n,), essential=n in essential, shuffled=n in (ragged, MILESTONES[1]))
        # A thread's own accumulator can overflow only once the thread has several elements.
        yield replace(probe, style="large") if n >= MILESTONES[-1] and is_sum(op) else probe

    if is_sum(op) or is_extreme(op):
        yield Probe((2,), "large", 0, essential=True)
        yield Probe((3,), "opposite", 1, essential=True)
        yield Probe((ragged,), "opposite", ragged // 3)
        yield Probe((ragged,), "large", ragged // 2)
        yield Probe((MILESTONES[1],), "wide", MILESTONES[1] // 3)
    if op.name in ("min", "max", "argmin", "argmax"):
        places = {0, 1, block // 2, *(edge - step for edge in edges for step in (0, 1))}
        for place in sorted(places | {2 * tile - 1}):
            yield Probe((ragged if place < ragged else max(lap, place) + ragged,), winner=place)
        yield Probe((MILESTONES[-1],), winner=0)
        yield Probe((MILESTONES[-1],), winner=2**16 + 1)
