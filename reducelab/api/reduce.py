"""`reducelab.reduce`: the emitter's fastest kernels, behind NumPy's interface."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.api.devices import busy, computing_device, device_name, require_gpu
from reducelab.errors import BadType, BadValue
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import ARGS, Op, find_op
from reducelab.harness.layout import normalise_axes
from reducelab.optimize.array_problems import Axes, layout_of, result_dtype
from reducelab.optimize.array_views import View, on_card, on_host
from reducelab.optimize.reducer import Answers, reduce_host, reduce_on_card


def reduce(
    x: Any,
    op: str | Path | Sequence[str | Path] = "sum",
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    device: str = "auto",
) -> Any:
    """Reduce `x` as NumPy would, with a kernel that is written for its shape and the card.

    `op` is sum, prod, min, max, l1, l2_square, mean, var, argmin, argmax, or your own .cuh file.
    A tuple of ops gives a tuple of results, from one pass over `x`.

    `x` is anything that `numpy.asarray` takes, which goes to `device`: auto, gpu or sim. Or it is
    a PyCUDA, CuPy or PyTorch array on a GPU, which is read where it lies. Results are NumPy's
    arrays and scalars, in the dtypes that NumPy gives; your own op's is that of its accumulator.
    """
    device = device_name(device)
    array = on_card(x)
    if array:
        view = array.view
    else:
        memory, view = on_host(x)
    found = _find(op, view.dtype)
    axes = _axes(axis, len(view.shape), found)

    if 0 in view.shape:
        answers = _of_nothing(found, view, axes)
    elif array:
        require_gpu(device, "x")
        answers = reduce_on_card(found, array, axes)
    else:
        with busy:
            answers = reduce_host(found, memory, view, axes, computing_device(device))

    results = [(np.expand_dims(each, axes) if keepdims else each)[()] for each in answers]
    return results[0] if len(results) == 1 and isinstance(op, str | Path) else tuple(results)


def _find(op: object, dtype: str) -> Op:
    if not isinstance(op, str | Path | tuple | list):
        raise BadType(
            f"op must be a name such as 'sum', a .cuh file or a tuple of them, not {op!r}"
        )
    spelling = op if isinstance(op, str | Path) else tuple(map(str, op))
    if ".cuh" in str(spelling).lower():  # read each time, since its author may be editing it
        return _read_op(spelling, dtype)
    return _built_in(spelling, dtype)


def _read_op(spelling: str | Path | tuple[str, ...], dtype: str) -> Op:
    with busy:
        return find_op(spelling, DTYPES[dtype])


_built_in = lru_cache(_read_op)


def _axes(axis: int | Sequence[int] | None, ndim: int, op: Op) -> Axes:
    # NumPy lets a scalar have an axis 0, except in mean and var.
    lenient = ndim == 0 and not any(root.name in ("mean", "var") for root in op.roots)
    if lenient and isinstance(axis, int | np.integer) and axis in (0, -1):
        return ()
    return normalise_axes(axis, ndim)


def _of_nothing(op: Op, view: View, axes: Axes) -> Answers:
    layout = layout_of(op, view._replace(address=0, strides=None), axes)
    for root in op.roots:
        if layout.length == 0 and root.name in ("min", "max", *ARGS):
            raise BadValue(f"a zero-size array has no {root.name}: the axes to reduce are empty")
    totals = op.identity().repeat(math.prod(layout.output_shape))
    answers = zip(op.roots, op.finish(totals, 0), strict=True)
    return tuple(
        layout.shape_output(answer).astype(result_dtype(root, op.dtype).numpy, order="C")
        for root, answer in answers
    )
