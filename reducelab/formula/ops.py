"""The ops, as the host sees them. Their device side is stages/ops.cuh."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES, DType

MOST_ROOTS = 16
ALIASES = {"add": "sum", "mul": "prod"}
SUMS = ("sum", "mean", "l1", "l2_square")
ARGS = ("argmin", "argmax")


def compared_as(dtype: DType) -> DType:
    """At least 32 bits, the narrowest that shuffles and atomics take."""
    if dtype.itemsize >= 4:
        return dtype
    return DTYPES["f32" if dtype.floating else "i32" if dtype.signed else "u32"]


def summed_as(dtype: DType) -> DType:
    if dtype.floating:
        return compared_as(dtype)
    return DTYPES["u64" if dtype.name.startswith("u") else "i64"]


def averaged_as(dtype: DType) -> DType:
    return compared_as(dtype) if dtype.floating else DTYPES["f64"]


BUILT_IN: dict[str, tuple[str, Callable[[DType], DType], np.ufunc | None]] = {
    # name: its struct in ops.cuh, the type that it works in, and how it combines those numbers
    "sum": ("Sum<{}>", summed_as, np.add),
    "prod": ("Prod<{}>", summed_as, np.multiply),
    "min": ("Min<{}>", compared_as, np.minimum),
    "max": ("Max<{}>", compared_as, np.maximum),
    "l1": ("L1<{}>", summed_as, np.add),
    "l2_square": ("L2Square<{}>", summed_as, np.add),
    "mean": ("Sum<{}>", averaged_as, np.add),
    "var": ("Welford<{}>", averaged_as, None),
    "argmin": ("Arg<Min<{}>>", compared_as, np.minimum),
    "argmax": ("Arg<Max<{}>>", compared_as, np.maximum),
}


@dataclass(frozen=True)
class OwnCode:
    """What a reader's own op adds to a root."""

    path: Path
    header: str
    """Its functions, wrapped in a struct like those of ops.cuh."""
    element: DType
    finishes: bool
    """Whether it has a finish(), which turns an accumulator into the answer."""
    struct_bytes: int = 0
    """The size of its accumulator, if that is a struct. The host never looks inside one."""
    identity: bytes = b""
    rounds: bool = False
    """Whether the order of combining changes the last bits."""


@dataclass(frozen=True)
class Root:
    """One result of a reduction."""

    name: str
    cpp: str
    number: DType
    """What it accumulates in. For a reader's struct, what its finish() returns."""
    ufunc: np.ufunc | None = None
    own: OwnCode | None = None

    @property
    def scalar(self) -> bool:
        return self.name not in (*ARGS, "var") and not (self.own and self.own.struct_bytes)

    @property
    def neutral(self) -> Any:
        """The value that changes nothing."""
        if self.own:
            return np.frombuffer(self.own.identity, self.accumulator())[0]
        lowest, highest = self.number.limits
        return {"min": highest, "max": lowest, "prod": 1}.get(self.name.removeprefix("arg"), 0)

    def accumulator(self, index: DType = DTYPES["u32"]) -> np.dtype[Any]:
        number = self.number.numpy
        if self.own and self.own.struct_bytes:
            return np.dtype([("bytes", f"V{self.own.struct_bytes}")])
        if self.name in ARGS:
            return np.dtype([("value", number), ("index", index.numpy)])
        if self.name == "var":
            return np.dtype([("count", index.numpy), ("mean", number), ("m2", number)])
        return number

    def finish(self, totals: NDArray[Any], count: int) -> NDArray[Any]:
        """The last step, from accumulators of `count` elements each to answers."""
        if self.own and self.own.finishes:
            from reducelab.formula.own_op import OwnOp

            with OwnOp(self) as own:
                return own.finish(totals)
        if self.name in ARGS:
            return totals["index"].astype(np.int64) if count else np.full(totals.shape, -1)
        with np.errstate(all="ignore"):
            if self.name == "mean":
                return np.asarray(totals.astype(np.float64) / count)
            if self.name == "var":
                # A lost element hardly moves a variance, but it shows in the count.
                variance = totals["m2"].astype(np.float64) / count
                # An infinite element makes it NaN, though the last merge alone gives infinity.
                sound = (totals["count"] == count) & np.isfinite(totals["mean"])
                return np.where(sound, variance, np.nan)
        return totals


@dataclass(frozen=True)
class Op:
    """One or more roots, reduced together over elements of one type."""

    roots: tuple[Root, ...]
    dtype: DType
    index: DType = DTYPES["u32"]

    @property
    def name(self) -> str:
        return ",".join(root.name for root in self.roots)

    @property
    def scalar(self) -> bool:
        return len(self.roots) == 1 and self.roots[0].scalar

    @property
    def cpp(self) -> str:
        *firsts, last = (root.cpp for root in self.roots)
        return "".join(f"Fused<{first}, " for first in firsts) + last + ">" * len(firsts)

    @cached_property
    def accumulator(self) -> np.dtype[Any]:
        """The bytes of `Acc`."""
        *firsts, nested = (root.accumulator(self.index) for root in self.roots)
        for first in reversed(firsts):
            nested = np.dtype([("first", first), ("second", nested)])
        return nested

    @property
    def needs_index(self) -> bool:
        return any(root.name in ARGS for root in self.roots)

    @property
    def maps_to_itself(self) -> bool:
        """Whether its own partial results are inputs like any other."""
        plain = self.name in ("sum", "mean", "prod", "min", "max")
        return plain and self.roots[0].number == self.dtype

    def identity(self) -> NDArray[Any]:
        """One accumulator, as `identity()` returns it."""
        identity = np.zeros(1, self.accumulator)
        for root, part in zip(self.roots, self.split(identity), strict=True):
            part[0] = (root.neutral, self.index.limits[1]) if root.name in ARGS else root.neutral
        return identity

    def split(self, totals: NDArray[Any]) -> list[NDArray[Any]]:
        """Each root's view of an array of accumulators."""
        parts = []
        for _ in self.roots[1:]:
            parts.append(totals["first"])
            totals = totals["second"]
        return [*parts, totals]

    def finish(self, totals: NDArray[Any], count: int) -> tuple[NDArray[Any], ...]:
        parts = zip(self.roots, self.split(totals), strict=True)
        return tuple(root.finish(part, count) for root, part in parts)

    def accumulating_in(self, number: DType) -> "Op":
        """A scalar op, as a kernel with its own `Acc` does it."""
        return replace(self, roots=(replace(self.roots[0], number=number),))


def find_op(spelling: str | Path | Sequence[str | Path], dtype: DType) -> Op:
    """A name, a reader's .cuh file, or several of those in a sequence or with commas between."""
    if isinstance(spelling, str):
        is_one_file = spelling.lower().endswith(".cuh") and Path(spelling).is_file()
        spelling = [spelling] if is_one_file else spelling.strip().strip("()").split(",")
    parts = [spelling] if isinstance(spelling, Path) else spelling
    if not 1 <= len(parts) <= MOST_ROOTS:
        raise ReducelabError(f"give from 1 to {MOST_ROOTS} ops, not {len(parts)}")
    return Op(tuple(_find_root(str(part).strip(), dtype) for part in parts), dtype)


def _find_root(spelling: str, dtype: DType) -> Root:
    name = spelling.lower().replace("-", "_")
    if name.endswith(".cuh"):
        from reducelab.formula.own_op_file import read_own_op

        return read_own_op(Path(spelling), dtype)
    name = ALIASES.get(name, name)
    if name not in BUILT_IN:
        raise ReducelabError(
            f"there is no op {spelling!r}: choose from {', '.join(BUILT_IN)}, or give a .cuh file"
        )
    cpp, works_in, ufunc = BUILT_IN[name]
    number = works_in(dtype)
    return Root(name, cpp.format(number.cpp), number, ufunc)
