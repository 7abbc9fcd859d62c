"""`cub` in a ladder: CUB's own DeviceReduce, measured on a card and modelled elsewhere."""

import ctypes
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from reducelab.bench.cub import load
from reducelab.devices.card import Card
from reducelab.devices.protocol import Device
from reducelab.errors import ReducelabError
from reducelab.formula.answers import judge, summarise
from reducelab.formula.dtypes import Array
from reducelab.formula.ops import Op
from reducelab.harness.case import Axes, Case
from reducelab.harness.layout import normalise_axes
from reducelab.harness.records import Pass, Result
from reducelab.harness.shape import Shape
from reducelab.runtime.cudart.program import call_once
from reducelab.runtime.execution import Request

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice

SOURCE = Path(__file__).with_suffix(".cu")
OPS = ("sum", "min", "max")
LARGEST = 2**31 - 1
USUAL_BLOCK = 256
FEWEST_THREADS = 2**13
"""No card gives CUB fewer threads for a long input, which bounds its longest chain of additions."""


class CubRung:
    title = "CUB"

    def require(self, op: Op, shape: Shape, axis: Axes) -> None:
        narrow = op.dtype.floating and op.dtype.itemsize < 4
        whole = len(normalise_axes(axis, len(shape))) == len(shape)
        if op.name not in OPS or narrow or not whole or math.prod(shape) > LARGEST:
            raise ReducelabError(
                "cub takes the sum, min or max of a whole array of integers, f32 or f64, with "
                "fewer than 2^31 elements; `reducelab bench` has its other cases"
            )

    def verify_and_time(self, op: Op, case: Case, device: Device) -> Result:
        data, number = case.data.reshape(-1), op.roots[0].number
        defines = (
            f"INPUT_TYPE={op.dtype.cpp}",
            f"RESULT_TYPE={number.cpp}",
            f"METHOD={op.name.title()}",
        )
        blank = Result(None, "cub", data.size, op.dtype.name, op.name, USUAL_BLOCK, ok=False)
        out = np.zeros(1, number.numpy)
        if device.kind == "gpu":
            result = _on_card(blank, defines, data, out, cast("GpuDevice", device))
        else:
            result = _simulated(blank, defines, data, out, device.card)
        depth = data.size // FEWEST_THREADS + 64
        wrong = judge(op, [out], case.expected, depth, data.size)
        findings = (*result.findings, *filter(None, [wrong]))
        time_us = None if findings else result.time_us
        return replace(
            result,
            ok=not findings,
            findings=findings,
            value=summarise([out], ()),
            expected=summarise([each.values for each in case.expected], ()),
            tolerance=float(case.expected[0].tolerance(depth).max()),
            time_us=time_us,
            gbps=data.nbytes / time_us / 1e3 if time_us else None,
        )


def _on_card(
    blank: Result, defines: tuple[str, ...], data: Array, out: Array, device: "GpuDevice"
) -> Result:
    code, nbytes = load(device.card.arch, SOURCE, defines), ctypes.c_size_t()
    with device.context, ExitStack() as closing:
        source, target = device.upload(data, "in"), device.allocate(out.nbytes, "out")
        closing.callback(device.free, source)
        closing.callback(device.free, target)
        pointers = ctypes.c_void_p(source.address), ctypes.c_void_p(target.address)

        def call(scratch: int | None) -> None:
            if status := code.reduce(
                ctypes.c_void_p(scratch), ctypes.byref(nbytes), *pointers, data.size
            ):
                raise ReducelabError(f"CUB failed: {code.describe(status).decode()}")

        call(None)
        scratch = device.allocate(nbytes.value, "scratch")
        closing.callback(device.free, scratch)
        call(scratch.address)
        out[:] = device.download(target, out.dtype)
        timing = device.time_call(lambda: call(scratch.address))
    return replace(blank, time_us=timing.total_us, spread_us=timing.spread_us)


def _simulated(
    blank: Result, defines: tuple[str, ...], data: Array, out: Array, card: Card
) -> Result:
    values = {"in": data, "out": out, "n": np.asarray(data.size, np.int32)}
    called, launches = call_once(Request(SOURCE, card, defines=defines), values, ["out"])
    if called.answers:
        out[:] = called.answers["out"]
    return replace(
        blank,
        findings=tuple(called.findings),
        block=math.prod(launches[0].block or ()) if launches else USUAL_BLOCK,
        passes=tuple(Pass(math.prod(each.grid or ()), each.time_us) for each in launches),
        time_us=sum(each.time_us for each in launches),
    )
