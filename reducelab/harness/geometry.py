"""A launch line's arithmetic, worked out for given sizes: the grid, the block and the scalars."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from reducelab.compiler.cpp.arithmetic import Number, evaluate, names_in
from reducelab.compiler.cpp.launch_line import Extents
from reducelab.devices.card import Card, load_card
from reducelab.errors import ReducelabError
from reducelab.harness.program import LARGEST_BLOCK, LARGEST_GRID, LARGEST_SHARED, Program
from reducelab.harness.signature import Shape

Dimensions = tuple[int, int, int]
LARGEST_OTHER_GRID = 65_535
"""In y and in z."""
THREADS_WITH_TUPLES = 1024
"""Packets and a tuple take up to 64 registers a thread, and an SM has 64K."""
FAR = 2**30


class BadSize(ReducelabError):
    """The kernel cannot be launched at this size, though it may be at others."""


@dataclass(frozen=True)
class Geometry:
    grid: Dimensions
    block: Dimensions
    shared: int
    names: Mapping[str, Number]
    """Every size and scalar. A scalar that is a struct's field is there under both names."""

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        """In a block."""
        return math.prod(self.block)


def work_out(
    program: Program,
    sizes: Mapping[str, int],
    card: Card | None = None,
    scalars: Mapping[str, Number] | None = None,
) -> Geometry:
    """`scalars` take the place of the launch line's. Without a card, a T4's SMs are assumed."""
    card, signature = card or _usual_card(), program.signature
    n = math.prod(signature.shape(sizes))
    names: dict[str, Number] = {
        "sms": card.sms,
        **({"n": n} if program.whole_array else {}),
        **sizes,
    }
    floats = {s.name for s in signature.slots if s.number and s.number.floating}
    known = {each.name for each in signature.slots}
    waiting = dict(signature.scalars)

    def settle(*, last: bool = False) -> None:
        """Some scalars size the launch, and others are told its size."""
        for name, text in list(waiting.items()):
            if last or names.keys() >= set(names_in(text)):
                short = name.rpartition(".")[2]
                value = calculate(text, names, fractions=name in floats or name not in known)
                names[name] = value = (scalars or {}).get(short, value)
                names.setdefault(short, value)
                del waiting[name]

    settle()
    block = _dimensions(program.block_shape or (str(program.block),), names)
    threads = math.prod(block)
    names.setdefault("threads", threads)
    settle()
    if isinstance(program.grid, tuple):
        grid = _dimensions(program.grid, names)
    else:
        grid = (_blocks(program, sizes, n, threads, card), 1, 1)
    names.setdefault("blocks", math.prod(grid))
    settle()
    settle(last=True)
    if isinstance(program.shared, tuple):
        shared = math.prod(_dimensions(program.shared, names))
    else:
        shared = program.shared_for(threads)
    return Geometry(grid, block, shared, names)


def require_launchable(program: Program, geometry: Geometry) -> None:
    grid, threads = geometry.grid, geometry.threads
    if min(grid) < 1:
        raise BadSize(f"at this size the grid is {grid}, which has no blocks")
    if grid[0] > LARGEST_GRID:
        raise BadSize(f"{grid[0]} blocks are too many for a grid: raise --block")
    if max(grid[1:]) > LARGEST_OTHER_GRID:
        raise BadSize(f"at this size the grid is {grid}, but y and z end at {LARGEST_OTHER_GRID:,}")
    if min(geometry.block) < 1 or threads > LARGEST_BLOCK or geometry.block[2] > 64:
        raise BadSize(
            f"a block cannot be {geometry.block}: it has 1 to {LARGEST_BLOCK} threads, and 64 in z"
        )
    if not 0 <= geometry.shared <= LARGEST_SHARED:
        if program.shared is not None:
            raise BadSize(
                f"a block has up to 48 KiB of shared memory, not {geometry.shared:,} bytes"
            )
        raise BadSize(
            f"{threads} accumulators of {program.op.name} need more than 48 KiB of "
            "shared memory: use a smaller block or factor"
        )


def calculate(text: str, names: Mapping[str, Number], *, fractions: bool = False) -> Number:
    try:
        return evaluate(text, names, fractions=fractions)
    except ValueError as error:
        raise BadSize(f"cannot work out {text}: {error}") from None


def whole_number(text: str, names: Mapping[str, Number]) -> int:
    if not math.isfinite(value := calculate(text, names)):
        raise BadSize(f"cannot work out {text}: it is {value}")
    return int(value)


def fitted(program: Program, shape: Shape, *, rounding: bool = True) -> Shape:
    """The nearest shape that the kernel is meant for."""
    signature = program.signature
    if program.takes_axes:
        return shape
    sizes = signature.sizes(signature.rounded(shape) if rounding else shape)
    inferred = program.file.inferred
    sizes |= {name: min(sizes[name], most) for name, most in inferred.most if name in sizes}
    sizes |= {n: sizes[n] + -sizes[n] % step for n, step in inferred.multiples if n in sizes}
    for name, text in signature.pinned:
        sizes[name] = whole_number(text, sizes)
    return signature.shape(sizes)


def growth(program: Program, shape: Shape, axis: int) -> tuple[int | None, int | None]:
    """Along one axis: how much more makes the grid grow, and the size from which it never does."""

    def blocks(size: int) -> int:
        changed = (*shape[:axis], size, *shape[axis + 1 :])
        try:
            return work_out(program, program.signature.sizes(changed)).blocks
        except BadSize:
            return 0

    def first_with(count: int) -> int:
        return bisect_left(range(FAR), count, 1, key=blocks)

    least, most = blocks(1), blocks(FAR)
    if most <= least:
        return None, None
    second = first_with(least + 1)
    step = first_with(blocks(second) + 1) - second if blocks(second) < most else second - 1
    return max(step, 1), first_with(most) + step - 1 if most == blocks(FAR // 2) else None


@cache
def _usual_card() -> Card:
    return load_card("t4")


def _dimensions(extents: Extents, names: Mapping[str, Number]) -> Dimensions:
    x, y, z, *_ = *(whole_number(text, names) for text in extents), 1, 1
    return x, y, z


def _blocks(program: Program, sizes: Mapping[str, int], n: int, threads: int, card: Card) -> int:
    if isinstance(program.grid, int):
        return program.grid
    if program.rows_per_block:
        return -(-program.signature.shape(sizes)[0] // program.rows_per_block)
    covering = max(1, -(-n // (program.tile * threads // program.block)))
    if program.grid != "card":
        return covering
    resident = card.resident_blocks(threads, program.shared_for(threads))
    if program.load_bytes and not program.op.scalar:
        resident = min(resident, THREADS_WITH_TUPLES // threads)
    return min(covering, card.sms * resident)
