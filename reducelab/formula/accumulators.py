"""What an op accumulates in, as the host sees it. The device's side is stages/ops.cuh."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.formula.dtypes import DTYPES, Array, DType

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


@dataclass(frozen=True)
class OwnCode:
    """What a reader's own op adds to a root."""

    path: Path
    text: str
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
    finish: Callable[[Array], Array] | None = field(default=None, compare=False)
    """Runs its finish(), if it has one."""


@dataclass(frozen=True)
class Root:
    """One result of a reduction."""

    name: str
    cpp: str
    number: DType
    """What it accumulates in. For a reader's struct, what its finish() returns."""
    ufunc: np.ufunc | None = None
    own: OwnCode | None = None
    extended: bool = False
    """Whether a variance has a field for its mean's low digits."""

    @property
    def scalar(self) -> bool:
        if self.own:
            return not self.own.struct_bytes
        return self.name not in (*ARGS, "var")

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
            numbers = ["mean", "m2", "mean_low"] if self.extended else ["mean", "m2"]
            return np.dtype([("count", index.numpy), *((name, number) for name in numbers)])
        return number

    def finish(self, totals: Array, count: int) -> Array:
        """The last step, from accumulators of `count` elements each to answers."""
        if self.own and self.own.finish:
            return self.own.finish(totals)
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

    def identity(self) -> Array:
        """One accumulator, as `identity()` returns it."""
        identity = np.zeros(1, self.accumulator)
        for root, part in zip(self.roots, self.split(identity), strict=True):
            if root.name in ARGS:
                part[0] = root.neutral, self.index.limits[1]
            else:
                part[0] = root.neutral
        return identity

    def split(self, totals: Array) -> list[Array]:
        """Each root's view of an array of accumulators."""
        parts = []
        for _ in self.roots[1:]:
            parts.append(totals["first"])
            totals = totals["second"]
        return [*parts, totals]

    def finish(self, totals: Array, count: int) -> tuple[Array, ...]:
        parts = zip(self.roots, self.split(totals), strict=True)
        return tuple(root.finish(part, count) for root, part in parts)

    def accumulating_in(self, number: DType) -> "Op":
        """A scalar op, as a kernel with its own `Acc` does it."""
        return replace(self, roots=(replace(self.roots[0], number=number),))

    def plain(self) -> "Op":
        """As a kernel with its own struct does it: a variance is (count, mean, m2) and no more."""
        return replace(self, roots=tuple(replace(root, extended=False) for root in self.roots))
