"""Reduce values that carry error bounds. The values go through reference.py, as any op's do."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from reducelab.formula.accumulators import ARGS, SUMS
from reducelab.formula.bounds import ZERO, Arithmetic, Bounded, finite_magnitude
from reducelab.formula.dtypes import Array
from reducelab.formula.functions import EXPONENTIALS
from reducelab.formula.reference import TILE, Expected, reference
from reducelab.formula.tree import Elementwise, Reduce, walk

RESCALING = 6
"""The roundings of multiplying a running sum by exp(old max - new max), as online softmax does."""


class Rows:
    """Some rows of an operand, worked out as they are sliced. It stands in for a matrix."""

    strides = (2, 1)

    def __init__(self, tile: Callable[[slice, slice], Bounded], down: slice, length: int) -> None:
        self._tile, self._down = tile, down
        self._latest: tuple[tuple[int, int], Bounded] | None = None
        self.shape: tuple[int, int] = (down.stop - down.start, length)
        self.size = self.shape[0] * length
        self.dtype: np.dtype[Any] | None = None
        """What slices are converted to."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: tuple[slice, slice]) -> Array:
        start, stop, _ = part[1].indices(self.shape[1])
        runs = [self._run(k, min(k + TILE, stop)).value for k in range(start, stop, TILE)]
        return np.asarray(np.hstack(runs)[part[0]], self.dtype)

    def tiles(self) -> Iterator[tuple[int, Bounded]]:
        """Each with the number of its first column."""
        length = self.shape[1]
        return ((k, self._run(k, min(k + TILE, length))) for k in range(0, length, TILE))

    def _run(self, start: int, stop: int) -> Bounded:
        if self._latest is None or self._latest[0] != (start, stop):
            x, shape = self._tile(self._down, slice(start, stop)), (len(self), stop - start)
            value, error, size = (
                np.broadcast_to(a, shape) for a in (x.value, x.error, x.magnitude)
            )
            self._latest = (start, stop), Bounded(value, error, size, x.grain)
        return self._latest[1]


def reduce_rows(node: Reduce, rows: Rows, arithmetic: Arithmetic, depth: int | None) -> Bounded:
    (root,) = node.op.roots
    if root.own:
        rows.dtype = node.op.dtype.numpy
    op = node.op.accumulating_in(arithmetic.number) if root.name == "prod" else node.op
    (right,) = reference(op, cast(Array, rows), sums_are_exact=True)
    length = rows.shape[1]
    chain = _Chain(rows, arithmetic, length if depth is None else min(depth, length), right)
    if root.name in ARGS:
        return chain.index(root.ufunc is np.maximum)
    if root.own:
        x = chain.own()
    elif root.name in SUMS:
        x = chain.sum(root.name, rescaled=_may_be_rescaled(node))
    else:
        x = {"prod": chain.product, "var": chain.variance}.get(root.name, chain.extreme)()
    return arithmetic.finish(x, unknown=chain.unknown)


def _may_be_rescaled(node: Reduce) -> bool:
    """Whether a kernel may keep this sum scaled by the largest exponent so far."""
    powers = (n for n in walk([node]) if isinstance(n, Elementwise) and n.function in EXPONENTIALS)
    return any(powers)


@dataclass
class _Chain:
    """The bound for each kind of reduction, along a chain of at most `depth` combines."""

    rows: Rows
    arithmetic: Arithmetic
    depth: int
    right: Expected

    def __post_init__(self) -> None:
        self.values = self.right.values
        self.unknown = np.zeros(len(self.rows), bool)
        self.grain = 1.0

    def sum(self, name: str, *, rescaled: bool) -> Bounded:
        length, arithmetic = self.rows.shape[1], self.arithmetic
        errors, magnitudes, terms, changes = np.zeros((4, len(self.rows)))
        for _, x in self._tiles(name):
            errors += x.error.sum(axis=1)
            magnitudes += x.magnitude.sum(axis=1)
            terms += np.count_nonzero(x.magnitude, axis=1)
            if rescaled:  # the running max can change once for each different value
                changes += 1 + np.count_nonzero(np.diff(np.sort(x.value, axis=1)), axis=1)
        # Adding zero is exact, but it does move a running mean.
        roundings = self.depth + 3 if name == "mean" else np.minimum(terms, self.depth)
        roundings = roundings + RESCALING * np.minimum(changes, self.depth)
        error = errors + self._growth(roundings) * (magnitudes + errors) + length * arithmetic.tiny
        if arithmetic.number.floating:
            self.unknown |= magnitudes > arithmetic.number.float_limits.max
        if name == "mean":
            return Bounded(self.values, error / length + arithmetic.tiny, magnitudes / length)
        return Bounded(self.values, error, magnitudes, self.grain)

    def variance(self) -> Bounded:
        length, arithmetic = self.rows.shape[1], self.arithmetic
        errors, squares = np.zeros((2, len(self.rows)))
        for _, x in self._tiles():
            errors += np.square(arithmetic.settle(x).error).sum(axis=1) / length
            squares += np.square(x.magnitude).sum(axis=1) / length
        error = errors + 2 * np.sqrt(errors * self.values) + arithmetic.tiny
        if not arithmetic.rearranged:
            self.unknown |= self.right.leaves_range
            return Bounded(
                self.values, error + self._growth(self.depth + 4) * self.right.scale, ZERO
            )
        # E[x²] has one chain, and E[x]² has two.
        self.unknown |= squares * length > arithmetic.number.float_limits.max
        return Bounded(
            self.values, error + self._growth(3 * (self.depth + 4)) * squares, 2 * squares
        )

    def product(self) -> Bounded:
        shares = np.zeros(len(self.rows))
        for _, x in self._tiles(settled=True):
            shares += np.divide(x.error, x.magnitude, where=x.error > 0, out=0.0 * x.magnitude).sum(
                axis=1
            )
        magnitude = finite_magnitude(self.values)
        growth = self._growth(self.rows.shape[1] + 1)
        self.unknown |= self.right.leaves_range | ~np.isfinite(shares)
        error = np.expm1(shares) * magnitude * (1 + growth) + growth * self.right.scale
        return Bounded(self.values, error, magnitude)

    def extreme(self) -> Bounded:
        """Only an element whose error reaches the winner can move the answer."""
        error = np.zeros(len(self.rows))
        for _, x in self._tiles(settled=True):
            if x.error.any():
                gap = np.abs(x.value.astype(np.float64) - self.values[:, None])
                error = np.fmax(error, np.fmax.reduce(x.error - gap, axis=1))
        return Bounded(self.values, error, finite_magnitude(self.values), self.grain)

    def index(self, largest: bool) -> Bounded:
        """Where rounding could pick another winner, the bound reaches to its index."""
        sign, error = 1 if largest else -1, np.zeros(len(self.rows))
        surely = np.full(len(self.rows), -np.inf)
        doubtful = np.zeros(len(self.rows), bool)
        for _, x in self._tiles(settled=True):
            surely = np.maximum(surely, (sign * x.value.astype(np.float64) - x.error).max(axis=1))
            doubtful |= x.error.any(axis=1)
        for first, x in self._tiles(settled=True) if doubtful.any() else ():
            rivals = sign * x.value.astype(np.float64) + x.error >= surely[:, None]
            away = np.abs(first + np.arange(rivals.shape[1]) - self.values[:, None])
            error = np.maximum(error, (away * rivals).max(axis=1) * doubtful)
        error = np.where(self.unknown, np.inf, error)
        return Bounded(self.values, error, finite_magnitude(self.values), 1.0)

    def own(self) -> Bounded:
        """Its slope is unknown, so it is taken to pass errors on as a sum of squares would."""
        errors = np.zeros(len(self.rows))
        for _, x in self._tiles(settled=True):
            errors += x.error.sum(axis=1) * (1 + 2 * x.magnitude.max(axis=1))
        error = errors + self.right.tolerance(self.depth + RESCALING)
        return Bounded(self.values, error, finite_magnitude(self.values))

    def _tiles(self, op: str = "", *, settled: bool = False) -> Iterator[tuple[int, Bounded]]:
        for first, x in self.rows.tiles():
            if op == "l2_square":
                x = self.arithmetic.apply("multiply", [x, x])
            elif settled:
                x = self.arithmetic.settle(x)
            self.unknown |= np.isinf(x.error).any(axis=1)
            self.grain = min(self.grain, x.grain)
            yield first, x

    def _growth(self, roundings: Array | int) -> Array:
        return np.asarray(np.expm1(np.minimum(roundings * self.arithmetic.number.roundoff, 50)))
