"""A formula with every type and shape worked out, as the reference and an emitter walk it.

Nodes are immutable and compare by identity: an expression that is written twice is one node.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from reducelab.errors import BadValue
from reducelab.formula.accumulators import Op
from reducelab.formula.dtypes import DType

Dim = str | int
"""An axis's length: a number, or a name that stands for any size."""
Shape = tuple[Dim, ...]
Sizes = Mapping[str, int]


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    dtype: DType
    """What an input is stored as, and what any other node is computed in."""
    shape: Shape
    operands: tuple["Node", ...]


@dataclass(frozen=True, eq=False, repr=False)
class Input(Node):
    """An array, or with the shape () a scalar."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    """A number. It takes the type of what it meets, as a Python number does in NumPy."""

    value: int | float


@dataclass(frozen=True, eq=False, repr=False)
class Size(Node):
    """A size's name used as a number, as in `sum(x[n]) / n`."""

    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Elementwise(Node):
    """Its operands broadcast as in NumPy, lined up at their last axes."""

    function: str
    """A key of `FUNCTIONS`."""
    operand_type: DType
    """What the operands are converted to first. A condition of `where` is not."""


@dataclass(frozen=True, eq=False, repr=False)
class Reduce(Node):
    """Always drops its axes. `Expand` puts them back."""

    op: Op
    """It has one root."""
    axes: tuple[int, ...]
    """Of the operand, from 0 and in order."""


@dataclass(frozen=True, eq=False, repr=False)
class Expand(Node):
    """The operand with axes of length 1 put in, as by `numpy.expand_dims`."""

    axes: tuple[int, ...]
    """Of this node, from 0 and in order."""


@dataclass(frozen=True)
class Output:
    name: str | None
    """None if the formula gives it none."""
    node: Node
    dtype: DType
    """What it is stored as."""


@dataclass(frozen=True, eq=False)
class Tree:
    text: str
    outputs: tuple[Output, ...]
    sizes: Sizes
    """Those that are already known, from the shapes of real arrays."""

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return walk(output.node for output in self.outputs)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Input))

    @cached_property
    def reductions(self) -> tuple[Reduce, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Reduce))

    @cached_property
    def dtypes(self) -> dict[str, DType]:
        """Of the inputs and the named results."""
        inputs = {each.name: each.dtype for each in self.inputs}
        return inputs | {each.name: each.dtype for each in self.outputs if each.name}

    @cached_property
    def main_shape(self) -> Shape:
        """The first shape with the most axes, which `--shape` and `--n` give."""
        return max((each.shape for each in self.inputs), key=len, default=())

    @cached_property
    def size_names(self) -> tuple[str, ...]:
        dims = [*self.main_shape, *(dim for each in self.inputs for dim in each.shape)]
        dims += [node.name for node in self.nodes if isinstance(node, Size)]
        return tuple(dict.fromkeys(dim for dim in dims if isinstance(dim, str)))

    def extreme_beside(self, node: Node) -> int | None:
        """For an argmin or an argmax: which output is the value that it points to, if any is."""
        if isinstance(node, Reduce) and node.op.name in ("argmin", "argmax"):
            wanted = node.op.name.removeprefix("arg"), node.operands, node.axes
            for index, other in enumerate(each.node for each in self.outputs):
                if (
                    isinstance(other, Reduce)
                    and (other.op.name, other.operands, other.axes) == wanted
                ):
                    return index
        return None

    def sizes_for(self, shape: tuple[int, ...]) -> dict[str, int]:
        """The sizes that make `main_shape` this shape."""
        sizes: dict[str, int] = {}
        if not match_shape(self.main_shape, shape, sizes):
            raise BadValue(f"the formula's shape is {spell(self.main_shape)}, not {spell(shape)}")
        return sizes


def walk(ends: Iterable[Node]) -> tuple[Node, ...]:
    """These nodes and all that they depend on: each once, and after its operands."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for operand in node.operands:
                visit(operand)
            seen[node] = None

    for node in ends:
        visit(node)
    return tuple(seen)


def lengths(shape: Shape, sizes: Sizes) -> tuple[int, ...]:
    if missing := [dim for dim in shape if isinstance(dim, str) and dim not in sizes]:
        raise BadValue(f"the formula's size {missing[0]} has no value")
    return tuple(sizes[dim] if isinstance(dim, str) else dim for dim in shape)


def match_shape(shape: Shape, actual: tuple[int, ...], sizes: dict[str, int]) -> bool:
    """Whether `actual` fits. Names that `sizes` lacks are added to it."""
    return len(shape) == len(actual) and all(
        length == (sizes.setdefault(dim, length) if isinstance(dim, str) else dim)
        for dim, length in zip(shape, actual, strict=True)
    )


def spell(shape: Shape) -> str:
    return f"[{', '.join(map(str, shape))}]"
