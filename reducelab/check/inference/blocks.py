"""The blocks that a kernel may have been written for, when no launch says."""

import re
from dataclasses import replace
from typing import NamedTuple

from reducelab.check.inference.reading import Reading
from reducelab.check.inference.scalars import outline
from reducelab.check.inference.scout import Footprint, Scout
from reducelab.check.inference.subject import Subject
from reducelab.compiler.cpp.launch import Launch
from reducelab.compiler.cpp.launch_line import Extents
from reducelab.devices.card import WARP
from reducelab.harness.program import LARGEST_BLOCK
from reducelab.harness.settings import DEFAULT_BLOCK
from reducelab.sim.region import source_name

USUAL = (DEFAULT_BLOCK, 256, 512, 1024, 64)
FLAT = ((32, 8), (16, 16), (32, 32), (32, 4))
_NAMED = re.compile(
    r"(?:#\s*define\s+|\bconst(?:expr)?\s[\w\s]*?)\w*(?:block_?(?:size|dim)|threads|tpb|block\b)\w*"
    r"[\s=(]+(\d+)",
    re.I,
)
_WORD = 4
TURNS = 24
LONGEST = 3072


class _Fit(NamedTuple):
    """Signs that a kernel was written for a block, the strongest first. None is a verdict."""

    stays_inside: bool
    no_overlap: bool
    no_gaps: bool
    lines_run: int
    """A block that leaves a step of the tree out is too small, even if the answer is right."""
    fills_tile: bool


def plausible_blocks(
    scout: Scout, launch: Launch | None, hints: list[int]
) -> list[tuple[str, ...]]:
    """The likeliest first. `hints` are the blocks of the file's other kernels."""
    subject = scout.subject
    if not subject.reads("%ntid.x"):  # its block is written into it, and shows in its tile
        one, two = _watch(scout, outline(subject, launch, (str(WARP),)))
        tile = two.extent(two.main) - one.extent(two.main)
        if tile < TURNS * WARP or len(subject.integers) != 1:  # or it is a row, and no tile
            hints = [*hints, *(tile // each for each in (1, 2, 4) if tile % (each * WARP) == 0)]
        if subject.has("shfl") and not subject.has_block_barrier:
            hints = [*hints, WARP]
    blocks = _candidates(subject, hints)
    if len(blocks) == 1:
        return blocks
    seen = {block: _watch(scout, outline(subject, launch, block)) for block in blocks}
    fits = {block: _fit(subject, int(block[0]), *seen[block]) for block in blocks}
    best = [block for block in blocks if fits[block] == max(fits.values())]
    return sorted(best, key=lambda block: not _filled(subject, seen[block][0]))


def _candidates(subject: Subject, hints: list[int]) -> list[Extents]:
    if not subject.reads("%tid.x"):
        return [("1",)]
    most = subject.program.max_threads or LARGEST_BLOCK
    if subject.reads("%tid.y"):
        return [(str(x), str(y)) for x, y in FLAT if x * y <= most]
    template = [int(each) for each in re.findall(r"[<,]\s*(\d+)", subject.unit.kernel)]
    named = [int(each) for each in _NAMED.findall(subject.unit.text)]
    widths = sorted({_WORD, *(subject.element(name).itemsize for name in subject.arrays)})
    tiles = [each.nbytes for each in subject.variables("shared") if each.nbytes > 8]  # no scalars
    slots = [nbytes // width for nbytes in tiles for width in widths]
    hinted = [each for each in (*template, *named, *hints) if each >= WARP or each in slots]
    # One warp needs no barrier, so a kernel that has one means more, unless it says otherwise.
    alone = [] if subject.has_block_barrier else [WARP]
    odd = [each for each in (*slots, most) if each > WARP or subject.has_block_barrier]
    blocks = dict.fromkeys([*hinted, *USUAL, *alone, *odd])
    return [(str(each),) for each in blocks if 1 < each <= most]


def _watch(scout: Scout, reading: Reading) -> tuple[Footprint, Footprint]:
    """One block and two, with several turns' work for each."""
    if len(reading.sizes) == 1:
        size = min(TURNS, max(LONGEST // reading.threads, 4)) * reading.threads
        reading = replace(reading, sizes=dict.fromkeys(reading.sizes, size))
    return scout.footprint(reading.with_blocks(1)), scout.footprint(reading.with_blocks(2))


def _fit(subject: Subject, threads: int, one: Footprint, two: Footprint) -> _Fit:
    main = two.main
    no_gaps = two.loaded(main) == two.read[main]
    no_overlap = two.repeats(main) <= 1.1 * one.repeats(main)
    # An array of 1,024 is there to suit any block, and one of 32 has a slot for each warp.
    tiles = [n for n in _filled(subject, one) if threads * _WORD <= n != LARGEST_BLOCK * _WORD]
    per_warp = threads <= WARP and subject.has("shfl")
    return _Fit(
        not one.overruns("writes"),
        no_overlap,
        no_gaps,
        len(two.lines),
        bool(tiles) and not per_warp,
    )


def _filled(subject: Subject, seen: Footprint) -> list[int]:
    """The bytes of each shared array that was written up to its end."""
    static = [each for each in subject.variables("shared") if not each.external]
    return [each.nbytes for each in static if seen.shared[source_name(each.name)] == each.nbytes]
