"""A host function, what its parameters seem to be for, and what it is likely to compute."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from reducelab.findings import Finding
from reducelab.formula.dtypes import Array, DType

# By the number of input arrays and of sizes. x and y are the arrays.
LIKELY = {
    (1, 1): (
        *(f"{op}(x)" for op in ("sum", "max", "min", "mean", "l2_square", "l1", "var")),
        *("argmax(x)", "argmin(x)"),
        *("sqrt(l2_square(x))", "exp(x - max(x)) / sum(exp(x - max(x)))", "x / sqrt(l2_square(x))"),
    ),
    (2, 1): ("sum(x * y)", "mean((x - y) ** 2)"),
    (1, 2): (
        *(f"{op}(x[rows, cols], axis={k})" for op in ("sum", "max", "min", "mean") for k in (1, 0)),
        "exp(x[rows, cols] - max(x, axis=1)) / sum(exp(x - max(x, axis=1)), axis=1)",
        "sum(x[rows, cols])",
    ),
    (2, 2): ("sum(x[rows, cols] * y[cols], axis=1)",),
}  # fmt: skip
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


def roles(function: Function) -> Roles:
    dtypes = {each.name: each.dtype for each in function.arguments if each.dtype}
    arrays = [each.name for each in function.arguments if each.pointer]
    writable = [each.name for each in function.arguments if each.pointer and not each.const]
    # A result is the answer, unless const sets the inputs apart: then it may be a time or a status.
    last = writable[-1:] if not function.result or len(writable) < len(arrays) else []
    outputs = [name for name in writable if _OUTPUT.search(name)] or last
    inputs = [name for name in arrays if name not in outputs] or arrays
    integers = [name for name, dtype in dtypes.items() if not dtype.floating and name not in arrays]
    return Roles(dtypes, arrays, inputs, outputs, [n for n in integers if not _SETTING.search(n)])
