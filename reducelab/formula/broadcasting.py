"""NumPy's broadcasting, and the rule that a reduction keeps its axis to meet an unreduced array."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from reducelab.formula.tree import Dim, Node, Shape, Sizes

Gaps = frozenset[int]


class Value(NamedTuple):
    node: Node
    gaps: Gaps = frozenset()
    """Where reductions took axes out, counted from -1 in the shape that still has them."""

    @property
    def full_rank(self) -> int:
        return len(self.node.shape) + len(self.gaps)

    def places(self) -> list[int]:
        """Where each of its remaining axes is, counted as the gaps are."""
        return [k for k in range(-self.full_rank, 0) if k not in self.gaps]


class Meeting(NamedTuple):
    """How the operands of an element-wise function line up."""

    shape: Shape
    gaps: Gaps
    put_back: list[tuple[int, ...]]
    """For each operand, the axes of an `Expand`."""


class Broadcaster:
    def __init__(self, sizes: Sizes, inferred: set[str]) -> None:
        """`inferred` are made-up names for the axes of real arrays, which may be other sizes."""
        self.sizes, self.inferred = sizes, inferred
        self.same: dict[Dim, Dim] = {}
        """What some of those turned out to be."""

    def meet(self, values: Sequence[Value]) -> Meeting | None:
        """Keeping or dropping the axes, whichever is meant. If only one fits, it is that one."""
        arrays = [each for each in values if each.node.shape]
        reduced = [each for each in arrays if each.gaps]
        plain = [each.full_rank for each in arrays if not each.gaps]
        ranks = {each.full_rank for each in reduced}
        if not reduced:
            return self._dropped(values)
        if plain:  # one with fewer axes goes with the result, as in sum(a, axis=1) + bias[rows]
            keeps = max(plain) >= max(ranks)
        else:
            keeps = len(ranks) == 1 and len({each.node.shape for each in reduced}) > 1
        first, second = (self._kept, self._dropped) if keeps else (self._dropped, self._kept)
        return first(values) or second(values)

    def _dropped(self, values: Sequence[Value]) -> Meeting | None:
        shape = self._broadcast([each.node.shape for each in values])
        if shape is None:
            return None
        gaps = {each.gaps for each in values if each.gaps and len(each.node.shape) == len(shape)}
        return Meeting(shape, gaps.pop() if len(gaps) == 1 else frozenset(), [()] * len(values))

    def _kept(self, values: Sequence[Value]) -> Meeting | None:
        common = frozenset.intersection(*(each.gaps for each in values if each.node.shape))
        put_back = []
        for each in values:
            places = [k for k in range(-each.full_rank, 0) if k not in common]
            put_back.append(tuple(at for at, k in enumerate(places) if k in each.gaps))
        pairs = zip(values, put_back, strict=True)
        shape = self._broadcast([expanded(each.node.shape, axes) for each, axes in pairs])
        return None if shape is None else Meeting(shape, common, put_back)

    def _broadcast(self, shapes: list[Shape]) -> Shape | None:
        result: list[Dim] = []
        same: dict[Dim, Dim] = {}
        for dims in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
            distinct = dict.fromkeys(dim for dim in dims if dim != 1)
            first, *others = sorted(distinct, key=self.inferred.__contains__) or [1]
            for other in others:
                if other not in self.inferred or self._length(other) != self._length(first):
                    return None
                same[other] = first
            result.append(first)
        self.same |= same
        return tuple(result[::-1])

    def _length(self, dim: Dim) -> int | None:
        return self.sizes.get(dim) if isinstance(dim, str) else dim


def expanded(shape: Shape, axes: tuple[int, ...]) -> Shape:
    dims = iter(shape)
    return tuple(1 if k in axes else next(dims) for k in range(len(shape) + len(axes)))
