"""An array on a device, seen as rows: one for each output, holding what is reduced into it."""

import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reducelab.errors import BadType, BadValue, ReducelabError

PACKET_BYTES = 16
SECTOR_BYTES = 32
MOST_AXES = 16
LAYOUT_BYTES = 2 * 8 * (2 + 2 * MOST_AXES) + 8
"""Of the struct in stages/axes.cuh."""


class BadAxis(ReducelabError, np.exceptions.AxisError):
    """An axis that the array does not have."""


class Axis(NamedTuple):
    size: int
    stride: int
    """In elements, and of either sign."""


@dataclass(frozen=True)
class Layout:
    address: int
    """Of the element whose indices are all zero."""
    itemsize: int
    kept: tuple[Axis, ...]
    """From one row to the next. Neither this nor `reduced` is ever empty."""
    reduced: tuple[Axis, ...]
    output_shape: tuple[int, ...]
    output_order: tuple[int, ...]
    """The output's axes in the order that rows are numbered, which follows memory."""

    @cached_property
    def rows(self) -> int:
        return math.prod(axis.size for axis in self.kept)

    @cached_property
    def length(self) -> int:
        return math.prod(axis.size for axis in self.reduced)

    @property
    def span(self) -> int:
        """A bound on every index and offset."""
        reach = sum((axis.size - 1) * abs(axis.stride) for axis in self.kept + self.reduced)
        return max(reach, self.rows, self.length)

    @property
    def flat(self) -> bool:
        """One contiguous row, which any kernel can take."""
        return self.rows == 1 and self.reduced == (Axis(self.length, 1),)

    @property
    def columns(self) -> bool:
        """Whether an element's nearest neighbour in memory is in the next row."""
        nearer = 0 < abs(self.kept[-1].stride) < abs(self.reduced[-1].stride)
        return self.rows > 1 and (nearer or self.length == 1)

    @property
    def packet_width(self) -> int:
        """How many elements one load can bring: a packet's worth if all rows are whole packets."""
        return PACKET_BYTES // self.itemsize if self._cut_into(PACKET_BYTES) else 1

    @property
    def ragged(self) -> bool:
        """Whether each row is contiguous, but loading it alone would split a sector or a packet."""
        contiguous = self.length > 1 and self.reduced == (Axis(self.length, 1),)
        # Rows of one packet need no help, since a warp's load takes 32 of them at once.
        piece = PACKET_BYTES if self.length * self.itemsize == PACKET_BYTES else SECTOR_BYTES
        return contiguous and not self._cut_into(piece)

    def _cut_into(self, nbytes: int) -> bool:
        """Whether every row is made of aligned, contiguous pieces of this size."""
        *outer, inner = self.reduced
        strides = [axis.stride for axis in (*self.kept, *outer) if axis.size > 1]
        whole = all(step * self.itemsize % nbytes == 0 for step in (inner.size, *strides))
        return whole and inner.stride == 1 and self.address % nbytes == 0

    def argument(self, *, wide: bool) -> np.void:
        """The `Layout` struct of stages/axes.cuh."""
        words: list[int] = []
        for count, axes in ((self.rows, self.kept), (self.length, self.reduced)):
            if (spare := MOST_AXES - len(axes)) < 0:
                raise ReducelabError(
                    f"stage 11 keeps at most {MOST_AXES} axes, and reduces as many"
                )
            sizes, strides = zip(*reversed(axes), *[Axis(1, 0)] * spare, strict=True)
            words += [count, len(axes), *sizes, *strides]
        flags = np.array([self.columns, wide], "<i4")
        return np.void(np.array(words, "<i8").tobytes() + flags.tobytes())

    def shape_output(self, rows: NDArray[Any]) -> NDArray[Any]:
        """One value for each row, as an array of the output's shape."""
        numbered = rows.reshape([self.output_shape[axis] for axis in self.output_order])
        return numbered.transpose(np.argsort(self.output_order)) if numbered.ndim > 1 else numbered


def lay_out(
    address: int,
    itemsize: int,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    axis: int | Iterable[int] | None = None,
    *,
    in_order: bool = False,
) -> Layout:
    """`strides` are in bytes, as in NumPy, and None means C order.

    `in_order` numbers a row's elements in C order, as argmax needs, rather than in memory's.
    """
    if strides is None:
        strides = [itemsize * math.prod(shape[k + 1 :]) for k in range(len(shape))]
    steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    if any(step % itemsize for step in (address, *steps)):
        raise ReducelabError("the array's elements are not aligned to their size: copy it first")
    chosen = normalise_axes(axis, len(shape))
    axes = [Axis(size, step // itemsize) for size, step in zip(shape, steps, strict=True)]
    kept = [each for k, each in enumerate(axes) if k not in chosen]
    reduced = [axes[k] for k in chosen]
    order = sorted(range(len(kept)), key=lambda k: _outermost_first(kept[k]))
    return Layout(
        address,
        itemsize,
        _collapse([kept[k] for k in order]),
        _collapse(reduced if in_order else sorted(reduced, key=_outermost_first)),
        tuple(each.size for each in kept),
        tuple(order),
    )


def normalise_axes(axis: int | Iterable[int] | None, ndim: int) -> tuple[int, ...]:
    """The axes to reduce, sorted and not negative. None means all of them."""
    if axis is None:
        return tuple(range(ndim))
    try:
        several = isinstance(axis, Iterable) and getattr(axis, "shape", None) != ()
        given = list(map(operator.index, axis if several else [axis]))  # type: ignore[arg-type]
    except TypeError:
        raise BadType(f"axis must be an integer or several, not {axis!r}") from None
    for k in given:
        if not -ndim <= k < ndim:
            raise BadAxis(f"there is no axis {k} in a {ndim}-dimensional array")
    axes = sorted({k % ndim for k in given})
    if len(axes) < len(given):
        raise BadValue(f"the axes {tuple(given)} name one axis twice")
    return tuple(axes)


def _outermost_first(axis: Axis) -> float:
    return -(abs(axis.stride) or math.inf)


def _collapse(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """Merge neighbours that step through memory as one axis would."""
    if any(axis.size == 0 for axis in axes):
        return (Axis(0, 1),)
    merged: list[Axis] = []
    for axis in axes:
        if axis.size == 1:
            continue
        if merged and merged[-1].stride == axis.size * axis.stride:
            axis = Axis(merged.pop().size * axis.size, axis.stride)
        merged.append(axis)
    return tuple(merged) or (Axis(1, 1),)
