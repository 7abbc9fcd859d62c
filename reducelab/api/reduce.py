"""`reducelab.reduce`: the fastest stages, behind NumPy's interface."""

import math
import os
import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from reducelab.devices.choose import DEVICES, choose_device
from reducelab.devices.protocol import Device
from reducelab.devices.simulated import SimulatedDevice
from reducelab.errors import BadType, BadValue
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.ops import ARGS, Op, Root, find_op
from reducelab.harness.layout import normalise_axes
from reducelab.optimize.array_views import View, on_card, on_host
from reducelab.optimize.reducer import Answers, Axes, layout_of, reduce_host, reduce_on_card

# One upload or compilation at a time. A fork waits its turn too: the child has only the forking
# thread, so any lock that another held, here or in a library, would stay locked for ever.
_busy = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_busy.acquire, after_in_parent=_busy.release, after_in_child=_busy.release
    )


def reduce(
    x: Any,
    op: str | Path | Sequence[str | Path] = "sum",
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    *,
    device: str = "auto",
) -> Any:
    """Reduce `x` as NumPy would, with stage 9 for a whole array and stage 11 along axes.

    `op` is sum, prod, min, max, l1, l2_square, mean, var, argmin, argmax, or your own .cuh file.
    A tuple of ops gives a tuple of results, from one pass over `x`.

    `x` is anything that `numpy.asarray` takes, which goes to `device`: auto, gpu or sim. Or it is
    a PyCUDA, CuPy or PyTorch array on a GPU, which is read where it lies. Results are NumPy's
    arrays and scalars, in the dtypes that NumPy gives; your own op's is that of its accumulator.
    """
    device = str(device).strip().lower()
    if device not in DEVICES:
        raise BadValue(f"there is no device {device!r}: choose from {', '.join(DEVICES)}")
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
        if device not in ("auto", "gpu"):
            raise BadValue(f"x is on a GPU, so it cannot go to {device!r}: copy it to the host")
        answers = reduce_on_card(found, array, axes)
    else:
        with _busy:
            answers = reduce_host(found, memory, view, axes, _device(device))

    results = []
    for root, answer in zip(found.roots, answers, strict=True):
        result = _cast(answer, _result_dtype(root, found.dtype))
        results.append(np.expand_dims(result, axes)[()] if keepdims else result[()])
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
    with _busy:
        return find_op(spelling, DTYPES[dtype]).with_scaled_products()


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
    return tuple(map(layout.shape_output, op.finish(totals, 0)))


def _result_dtype(root: Root, dtype: DType) -> DType:
    if root.own:
        return root.number
    if root.name in ARGS:
        return DTYPES["i64"]
    return dtype if dtype.floating or root.name in ("min", "max") else root.number


def _cast(answer: Any, dtype: DType) -> Any:
    if answer.dtype == dtype.numpy:
        return np.asarray(answer, order="C")  # a field of a fused op is not contiguous
    with np.errstate(over="ignore"):
        return answer.astype(dtype.numpy, order="C")


def _device(name: str) -> Device:
    chosen = _chosen(name)
    # A simulator of its own for each call, so that a fault or Ctrl-C leaves nothing behind.
    return SimulatedDevice(chosen.card, count=False) if chosen.kind == "sim" else chosen


@cache
def _chosen(name: str) -> Device:
    return choose_device(name)
