"""The ops, by name."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from reducelab.errors import ReducelabError
from reducelab.formula.accumulators import ARGS, SUMS, Op, Root, averaged_as, compared_as, summed_as
from reducelab.formula.dtypes import DType

__all__ = ["ARGS", "BUILT_IN", "SUMS", "Op", "Root", "find_op"]

MOST_ROOTS = 16
ALIASES = {"add": "sum", "mul": "prod"}

BUILT_IN: dict[str, tuple[str, Callable[[DType], DType], np.ufunc | None]] = {
    # name: its struct in ops.cuh, the type that it works in, and how it combines those numbers
    "sum": ("Sum<{}>", summed_as, np.add),
    "prod": ("Prod<{}>", summed_as, np.multiply),
    "min": ("Min<{}>", compared_as, np.minimum),
    "max": ("Max<{}>", compared_as, np.maximum),
    "l1": ("L1<{}>", summed_as, np.add),
    "l2_square": ("L2Square<{}>", summed_as, np.add),
    "mean": ("Sum<{}>", averaged_as, np.add),
    "var": ("Welford<{}>", averaged_as, None),
    "argmin": ("Arg<Min<{}>>", compared_as, np.minimum),
    "argmax": ("Arg<Max<{}>>", compared_as, np.maximum),
}


def find_op(spelling: str | Path | Sequence[str | Path], dtype: DType) -> Op:
    """A name, a reader's .cuh file, or several of those in a sequence or with commas between."""
    if isinstance(spelling, str):
        is_one_file = spelling.lower().endswith(".cuh") and Path(spelling).is_file()
        spelling = [spelling] if is_one_file else spelling.strip().strip("()").split(",")
    parts = [spelling] if isinstance(spelling, Path) else spelling
    if not 1 <= len(parts) <= MOST_ROOTS:
        raise ReducelabError(f"give from 1 to {MOST_ROOTS} ops, not {len(parts)}")
    return Op(tuple(_find_root(str(part).strip(), dtype) for part in parts), dtype)


def _find_root(spelling: str, dtype: DType) -> Root:
    name = spelling.lower().replace("-", "_")
    if name.endswith(".cuh"):
        from reducelab.formula.own_op_file import read_own_op

        return read_own_op(Path(spelling), dtype)
    name = ALIASES.get(name, name)
    if name not in BUILT_IN:
        raise ReducelabError(
            f"there is no op {spelling!r}: choose from {', '.join(BUILT_IN)}, or give a .cuh file"
        )
    cpp, works_in, ufunc = BUILT_IN[name]
    number = works_in(dtype)
    return Root(name, cpp.format(number.cpp), number, ufunc, extended=name == "var")
