"""What `bench` measures: the plain sum, cases where libraries are reported weak, and formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.harness.sizes import format_size

SMALLEST, LARGEST = 2**10, 2**30
FEWEST_ELEMENTS = 64


@dataclass(frozen=True)
class Workload:
    name: str
    op: str
    dtype: str
    largest: int
    """Its full size, in elements."""
    weakness: str | None = None
    """The weak case that it counts towards. The rows of each length are one case between them."""
    shape: tuple[int, ...] = (-1,)
    """The -1 grows with the size. The last axis is reduced."""
    formula: str = ""
    """If it has one, `op` is only its name."""


SUM = Workload("sum", "sum", "f32", LARGEST)
DOT = Workload("dot", "dot", "f32", 2**27, formula="sum(x[n] * y[n])")
_SOFTMAX = "exp(x[rows, cols] - max(x, axis=1)) / sum(exp(x - max(x, axis=1)), axis=1)"
_LAYER_NORM = (
    "(x[rows, cols] - mean(x, axis=1)) / sqrt(var(x, axis=1) + eps) * gain[cols] + bias[cols]"
)
WORKLOADS = (
    SUM,
    Workload("fused", "sum,min,max,var", "f32", 2**28, "fused"),
    Workload("argmax", "argmax", "u8", 2**28, "argmax"),
    *(Workload(f"rows-{k}", "sum", "f32", 2**26, "rows", (-1, k)) for k in (8, 16, 32, 64)),
    Workload("four-rows", "sum", "f32", 2**26, "four-rows", (4, -1)),
    DOT,
    Workload("softmax", "softmax", "f32", 2**26, None, (-1, 1024), _SOFTMAX),
    Workload("layer-norm", "layer-norm", "f32", 2**26, None, (-1, 1024), _LAYER_NORM),
)


@dataclass(frozen=True)
class Job:
    workload: Workload
    shape: tuple[int, ...]

    @classmethod
    def of(cls, workload: Workload, n: int) -> "Job":
        free = max(1, n // -math.prod(workload.shape))
        return cls(workload, tuple(free if size == -1 else size for size in workload.shape))

    @property
    def n(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """That must move. A formula has a second input, or a result, as large as x."""
        return self.n * DTYPES[self.workload.dtype].itemsize * (2 if self.workload.formula else 1)

    @property
    def axis(self) -> int | None:
        return 1 if len(self.shape) > 1 else None

    def __str__(self) -> str:
        return f"{self.workload.name} {format_size(self.n)}"


def choose_jobs(names: Sequence[str], smallest: int, largest: int) -> list[Job]:
    """Each workload's largest size comes first, as the targets need those if time runs out."""
    known = {workload.name: workload for workload in WORKLOADS}
    if unknown := [name for name in names if name.lower() not in known]:
        raise ReducelabError(f"there is no case {unknown[0]!r}: choose from {', '.join(known)}")
    if not FEWEST_ELEMENTS <= smallest <= largest <= LARGEST:
        raise ReducelabError(
            f"--from and --to must rise, from at least {FEWEST_ELEMENTS} to at most 2^30"
        )
    first, rest = [], []
    for workload in (known[name] for name in dict.fromkeys(map(str.lower, names or known))):
        last = max(smallest, min(largest, workload.largest))
        first.append(Job.of(workload, last))
        n = smallest
        while n < last:
            rest.append(Job.of(workload, n))
            n *= 4 if workload == SUM else 16
    return list(dict.fromkeys(first + rest))
