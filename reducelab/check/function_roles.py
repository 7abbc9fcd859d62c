"""A host function, and what its parameters seem to be for."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from reducelab.findings import Finding
from reducelab.formula.dtypes import Array, DType

_OUTPUT = re.compile(r"out|res|dst|dest|sum|total|ans", re.IGNORECASE)
_SETTING = re.compile(r"block|thread|tile", re.IGNORECASE)


class Argument(NamedTuple):
    name: str
    dtype: DType | None
    """None for a stream."""
    pointer: bool
    const: bool


class Called(NamedTuple):
    answers: Mapping[str, Array] | None
    """Flat, by each output's name; its result has the function's. None if it never returned."""
    findings: Sequence[Finding]
    lines: tuple[int, ...]
    """Where it launched, last first."""


class Function(Protocol):
    name: str
    arguments: list[Argument]
    result: DType | None

    def call(self, values: Mapping[str, Array], outputs: Sequence[str]) -> Called: ...


class Roles(NamedTuple):
    """Parameters by name. One that is both an input and an output is worked on in place."""

    dtypes: dict[str, DType]
    arrays: list[str]
    inputs: list[str]
    outputs: list[str]
    sizes: list[str]
    scalars: list[str]


def roles(function: Function, given: Collection[str] = ()) -> Roles:
    """An integer that the launch line has `given` a value is no size."""
    dtypes = {each.name: each.dtype for each in function.arguments if each.dtype}
    arrays = [each.name for each in function.arguments if each.pointer]
    writable = [each.name for each in function.arguments if each.pointer and not each.const]
    # A result is the answer, unless const sets the inputs apart: then it may be a time or a status.
    last = writable[-1:] if not function.result or len(writable) < len(arrays) else []
    outputs = [name for name in writable if _OUTPUT.search(name)] or last
    inputs = [name for name in arrays if name not in outputs] or arrays
    numbers = [name for name in dtypes if name not in arrays]
    scalars = [n for n in numbers if dtypes[n].floating or _SETTING.search(n) or n in given]
    return Roles(dtypes, arrays, inputs, outputs, [n for n in numbers if n not in scalars], scalars)
