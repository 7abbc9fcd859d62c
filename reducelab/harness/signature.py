"""What each of a kernel's parameters is for: an array, a size or a scalar."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from reducelab.compiler.ptx import Parameter
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.tree import Dim
from reducelab.sim.ptx.pointers import Use

Shape = tuple[int, ...]

Form = Literal["whole", "matrix", "axes", "formula", "unknown"]
"""An op over a whole array, over a matrix's rows or along any axes; a formula; or nothing known."""


@dataclass(frozen=True)
class Slot:
    """A parameter, or a field of a struct that is passed by value. Or a `__device__` variable."""

    name: str
    """Such as `x`, or `params.x`."""
    parameter: Parameter
    position: int
    """Among the kernel's parameters."""
    offset: int = 0
    """Within that parameter."""
    uses: frozenset[Use] = frozenset()
    """What the kernel may do to the memory that it points to."""
    symbol: str = ""
    """A variable's name in the PTX. Its length is its `parameter.count`."""

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def number(self) -> DType | None:
        """Its type or its elements', unless that is a struct."""
        return DTYPES.get(self.parameter.element)

    @property
    def counts(self) -> bool:
        """Whether it could be a size."""
        return not self.parameter.pointer and self.parameter.dtype[0] in "iu"

    @property
    def written(self) -> bool:
        return not self.parameter.const and bool(self.uses - {"read"})

    @property
    def numpy(self) -> np.dtype[Any]:
        """One element of its array. A vector counts as several."""
        if self.number:
            return self.number.numpy
        known = [f for f in self.parameter.fields if f.dtype in DTYPES and not f.pointer]
        layout: Any = {
            "names": [each.name for each in known],
            "formats": [DTYPES[each.dtype].numpy for each in known],
            "offsets": [each.offset for each in known],
            "itemsize": max(self.parameter.itemsize, 1),
        }
        dtype: np.dtype[Any] = np.dtype(layout)
        return dtype


class Member(NamedTuple):
    """Where one of a formula's arrays is kept."""

    name: str
    """The formula's."""
    slot: Slot
    field: str | None = None
    """If the slot points to structs."""


@dataclass(frozen=True)
class Signature:
    form: Form = "whole"
    slots: tuple[Slot, ...] = ()
    inputs: tuple[Member, ...] = ()
    """The main one first."""
    results: tuple[Member, ...] = ()
    """In the formula's order."""
    axes: tuple[Dim, ...] = ("n",)
    """What each number of a shape is: the main input's axes, and then any other sizes."""
    scalars: tuple[tuple[str, str], ...] = ()
    """For each scalar slot, arithmetic on the sizes."""
    lengths: tuple[tuple[str, str], ...] = ()
    """The same for the arrays whose length the launch line gives."""
    pinned: tuple[tuple[str, str], ...] = ()
    """And for the sizes that can have no other value."""
    multiples: Shape = (1,)
    """For each axis: the kernel is meant for no other sizes."""

    @property
    def source(self) -> str:
        """What findings call the main input."""
        return self.inputs[0].slot.name if self.inputs else ""

    @property
    def result(self) -> str:
        return self.results[0].slot.name if self.results else ""

    @property
    def scratch(self) -> list[Slot]:
        """The arrays that are neither inputs nor results."""
        named = {each.slot for each in (*self.inputs, *self.results)}
        return [s for s in self.slots if s.parameter.pointer and not s.symbol and s not in named]

    def is_free(self, axis: int) -> bool:
        name = self.axes[axis]
        first = self.axes.index(name) == axis
        return isinstance(name, str) and first and name not in dict(self.pinned)

    def sizes(self, shape: Shape) -> dict[str, int]:
        return {a: size for a, size in zip(self.axes, shape, strict=True) if isinstance(a, str)}

    def shape(self, sizes: Mapping[str, int]) -> Shape:
        return tuple(sizes[axis] if isinstance(axis, str) else axis for axis in self.axes)

    def rounded(self, shape: Shape) -> Shape:
        """Up to the nearest sizes that the kernel is meant for."""
        pairs = zip(shape, self.multiples, strict=True)
        return tuple(size + -size % multiple for size, multiple in pairs)


def slots_of(parameters: tuple[Parameter, ...], uses: Mapping[int, set[Use]]) -> tuple[Slot, ...]:
    def flatten(parameter: Parameter, name: str, position: int, offset: int) -> Iterator[Slot]:
        if parameter.pointer:
            used = uses.get(position, set()) - ({"write", "atomic"} if parameter.const else set())
            yield Slot(name, parameter, position, offset, frozenset(used))
        elif parameter.dtype in DTYPES:
            yield Slot(name, parameter, position, offset)
        else:
            for field in parameter.fields:
                yield from flatten(field, f"{name}.{field.name}", position, offset + field.offset)

    return tuple(s for k, each in enumerate(parameters) for s in flatten(each, each.name, k, 0))
