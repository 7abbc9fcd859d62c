"""A formula's right answers and their tolerances: its tree, evaluated by NumPy in a wider type.

Only the results of reductions are held whole. All else is worked out a tile at a time.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from reducelab.errors import BadValue
from reducelab.formula.accumulators import ARGS
from reducelab.formula.bounds import ZERO, Arithmetic, Bounded, finite_magnitude, grain_of
from reducelab.formula.dtypes import DTYPES, Array, DType
from reducelab.formula.input_shapes import USUAL_SCALARS
from reducelab.formula.reduction_bounds import Rows, reduce_rows
from reducelab.formula.reference import TILE, Expected
from reducelab.formula.tree import (
    Constant,
    Elementwise,
    Expand,
    Input,
    Node,
    Output,
    Reduce,
    Size,
    Sizes,
    Tree,
    lengths,
    match_shape,
    spell,
)  # fmt: skip

Index = tuple[Array, ...]
"""For each axis, the places of a tile's elements along it. They broadcast together."""


def expect(
    tree: Tree,
    arrays: Mapping[str, Any],
    *,
    works_in: DType | None = None,
    depth: int | None = None,
    rearranged: bool = True,
) -> tuple[Expected, ...]:
    """One for each of the tree's outputs, with its values flat, in C order.

    The tolerance holds for a kernel whose floats are `works_in` or wider (by default, the tree's
    types), and that puts at most `depth` additions between an element and a sum (by default, any
    number). Without `rearranged`, the kernel must not multiply out brackets or a variance.
    """
    with np.errstate(all="ignore"):
        evaluation = _Evaluation(tree, arrays, works_in, depth, rearranged)
        return tuple(map(evaluation.expected, tree.outputs))


class _Evaluation:
    def __init__(
        self,
        tree: Tree,
        arrays: Mapping[str, Any],
        works_in: DType | None,
        depth: int | None,
        rearranged: bool,
    ) -> None:
        self.works_in, self.depth, self.rearranged = works_in, depth, rearranged
        self.arrays, self.sizes = _read(tree, arrays)
        doubles = any(n.dtype.name == "f64" and not isinstance(n, Constant) for n in tree.nodes)
        self.wide = np.dtype(np.longdouble if doubles else np.float64)
        self.grains = {
            name: min((grain_of(x.flat[k : k + TILE]) for k in range(0, x.size, TILE)), default=1.0)
            for name, x in self.arrays.items()
        }
        self.arithmetics: dict[DType, Arithmetic] = {}
        self.reduced: dict[Node, Bounded] = {}
        for node in tree.reductions:
            self.reduced[node] = self._reduce(node)

    def expected(self, output: Output) -> Expected:
        node, stored = output.node, output.dtype
        shape = lengths(node.shape, self.sizes)
        arithmetic = self._arithmetic(node.dtype)
        values = np.empty(math.prod(shape), np.float64 if node.dtype.floating else arithmetic.wide)
        bounds = np.empty(values.shape)
        for part in _runs(len(values), TILE):
            x = arithmetic.settle(self._tile(node, _unravel(part, shape), {}))
            values[part], bounds[part] = x.value, x.error + _storing_error(x, stored)
        if not node.dtype.floating and not stored.floating:
            values = values.astype(
                stored.numpy, copy=False
            )  # which wraps, as a kernel's store does
        elif not node.dtype.floating:
            values = values.astype(np.float64)
        return Expected(values, stored, bound=bounds)

    def _arithmetic(self, dtype: DType) -> Arithmetic:
        if dtype not in self.arithmetics:
            wide = (
                self.wide
                if dtype.floating
                else DTYPES["u64" if dtype.name == "u64" else "i64"].numpy
            )
            number = dtype
            if dtype.floating:
                number = self.works_in or (dtype if dtype.itemsize >= 4 else DTYPES["f32"])
            self.arithmetics[dtype] = Arithmetic(number, wide, self.rearranged)
        return self.arithmetics[dtype]

    def _reduce(self, node: Reduce) -> Bounded:
        (operand,) = node.operands
        shape = lengths(operand.shape, self.sizes)
        kept, along = lengths(node.shape, self.sizes), tuple(shape[k] for k in node.axes)
        height, length = math.prod(kept), math.prod(along)
        if length == 0 and node.op.name in ("min", "max", *ARGS):
            raise BadValue(f"a zero-size array has no {node.op.name}: the axes to reduce are empty")
        arithmetic = self._arithmetic(node.op.roots[0].number)

        def tile(down: slice, across: slice) -> Bounded:
            rows = iter([places[:, None] for places in _unravel(down, kept)])
            columns = iter([places[None, :] for places in _unravel(across, along)])
            index = tuple(next(columns if k in node.axes else rows) for k in range(len(shape)))
            return arithmetic.convert(self._tile(operand, index, {}))

        whole = Bounded(np.empty(height, self._arithmetic(node.dtype).wide), *np.empty((2, height)))
        grain = 1.0
        for down in _runs(height, max(1, TILE // max(1, length))):
            band = reduce_rows(node, Rows(tile, down, length), arithmetic, self.depth)
            whole.value[down], whole.error[down] = band.value, band.error
            whole.magnitude[down], grain = band.magnitude, min(grain, band.grain)
        parts = (each.reshape(kept) for each in (whole.value, whole.error, whole.magnitude))
        return replace(Bounded(*parts), grain=grain)  # type: ignore[arg-type]

    def _tile(self, node: Node, index: Index, done: dict[tuple[object, ...], Bounded]) -> Bounded:
        """`index` may have more axes than the node, to which it broadcasts."""
        index = index[len(index) - len(node.shape) :]
        index = tuple(_FIRST if dim == 1 else at for dim, at in zip(node.shape, index, strict=True))
        key = (node, *map(id, index))
        if key in done:
            return done[key]
        arithmetic = self._arithmetic(node.dtype)
        match node:
            case Input(name=name):
                rounds = node.dtype.digits > arithmetic.number.digits
                x = arithmetic.given(
                    np.asarray(self.arrays[name][index]), self.grains[name], rounds=rounds
                )
            case Constant(value=number):
                value = np.asarray(number)
                x = arithmetic.given(value, grain_of(value), rounds=False)
            case Size(name=name):
                x = arithmetic.given(np.asarray(lengths((name,), self.sizes)[0]), 1.0, rounds=False)
            case Expand(axes=axes):
                fewer = tuple(at for k, at in enumerate(index) if k not in axes)
                x = self._tile(node.operands[0], fewer, done)
            case Elementwise():
                inner = self._arithmetic(node.operand_type)
                operands = []
                for operand in node.operands:
                    each = self._tile(operand, index, done)
                    operands.append(
                        _as_narrowed(each, operand, inner, self._arithmetic(operand.dtype))
                    )
                x = inner.apply(node.function, operands)
            case _:
                whole = self.reduced[node]
                parts = [np.asarray(a[index]) for a in (whole.value, whole.error, whole.magnitude)]
                x = Bounded(parts[0], parts[1], parts[2], whole.grain)
        done[key] = x
        return x


_FIRST = np.zeros((), np.intp)


def _as_narrowed(x: Bounded, operand: Node, to: Arithmetic, source: Arithmetic) -> Bounded:
    """An operand that goes from one float type to another. A number such as 0.1 rounds."""
    if not operand.dtype.floating:
        return x
    if isinstance(operand, Constant) or source.number.digits > to.number.digits:
        return replace(x, error=x.error + to.number.roundoff * x.magnitude)
    return source.settle(x) if source.number != to.number else x


def _storing_error(x: Bounded, stored: DType) -> Array:
    if not stored.floating:
        return (
            np.asarray(x.value != np.trunc(x.value), float) if x.value.dtype.kind == "f" else ZERO
        )
    fits = (x.value.astype(np.float64).astype(stored.numpy).astype(np.float64) == x.value) & (
        x.error == 0
    )
    least = float(stored.float_limits.smallest_normal) * 2 * stored.roundoff
    # The reference's own last rounding is as large as an f64's.
    error = (stored.roundoff + 2.0**-53) * (finite_magnitude(x.value) + x.error) + least
    return np.where(fits, 0, error)


def _read(tree: Tree, given: Mapping[str, Any]) -> tuple[dict[str, Array], Sizes]:
    arrays, sizes = {}, dict[str, int]()
    for each in tree.inputs:
        value = given.get(each.name, None if each.shape else USUAL_SCALARS.get(each.name))
        if value is None:
            raise BadValue(f"the formula's {each.name} has no value")
        array = arrays[each.name] = np.asarray(value, None if each.shape else each.dtype.numpy)
        if not match_shape(each.shape, array.shape, sizes):
            raise BadValue(f"{each.name} is {spell(array.shape)}, not {spell(each.shape)}")
    return arrays, {**tree.sizes, **sizes}


def _runs(count: int, longest: int) -> Iterator[slice]:
    return (slice(k, min(k + longest, count)) for k in range(0, count, longest))


def _unravel(run: slice, shape: tuple[int, ...]) -> Index:
    places = np.arange(run.start, run.stop)
    return np.unravel_index(places, shape) if len(shape) > 1 else (places,) * len(shape)
