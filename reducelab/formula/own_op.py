"""Apply a reader's own op to arrays.

It has no reference but itself, so its code is run on the simulator, one function at a time.
"""

from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from reducelab.compiler.cpp.source import Source, read_source
from reducelab.compiler.unit import Unit
from reducelab.devices.card import load_card
from reducelab.devices.protocol import Launch
from reducelab.devices.simulated import SimulatedDevice
from reducelab.errors import ReducelabError
from reducelab.formula.accumulators import Op, Root
from reducelab.formula.dtypes import Array
from reducelab.formula.stage_macros import make_unit

BLOCK = 256
CHUNK = 2**22


class OwnOp:
    """The op's functions, over arrays, until the `with` block ends."""

    def __init__(self, root: Root) -> None:
        assert root.own
        self.root, self.code = root, root.own
        self._device = SimulatedDevice(load_card("t4"), count=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._device.reset()

    def identity(self) -> Array:
        return self._apply("identity", self.root.accumulator())

    def map(self, x: Array) -> Array:
        return self._apply("map", self.root.accumulator(), x).reshape(x.shape)

    def combine(self, a: Array, b: Array) -> Array:
        return self._apply("combine", a.dtype, *np.broadcast_arrays(a, b)).reshape(a.shape)

    def finish(self, totals: Array) -> Array:
        if not self.code.finishes:
            return totals
        return self._apply("finish", self.root.number.numpy, totals).reshape(totals.shape)

    def fold(self, rows: Array) -> Array:
        """Combine neighbours until each row has one accumulator. The order is kept."""
        while rows.shape[1] > 1:
            even = rows.shape[1] // 2 * 2
            pairs = self.combine(rows[:, 0:even:2], rows[:, 1:even:2])
            rows = np.hstack([pairs, rows[:, even:]])
        return rows[:, 0]

    def reduce(self, rows: Array, *, magnitudes: bool = False) -> Array:
        """Each row's accumulator. With `magnitudes`, its terms are kept from cancelling."""
        height, length = rows.shape
        if rows.size == 0:
            return self.identity().repeat(height)
        terms = self._magnitudes if magnitudes else self.map
        tall, totals = max(1, CHUNK // length), []
        for top in range(0, height, tall):
            chunks = (rows[top : top + tall, k : k + CHUNK] for k in range(0, length, CHUNK))
            totals.append(self.fold(np.stack([self.fold(terms(x)) for x in chunks], axis=1)))
        return np.concatenate(totals)

    def _magnitudes(self, x: Array) -> Array:
        # A struct has no absolute value, so its elements' is taken.
        return np.abs(self.map(x)) if self.root.scalar else self.map(np.abs(x))

    def _apply(self, function: str, returns: np.dtype[Any], *arrays: Array) -> Array:
        device = self._device
        n = arrays[0].size if arrays else 1
        if n == 0:
            return np.empty(0, returns)
        inputs = [device.upload(array, "in") for array in arrays]
        out = device.allocate(n * returns.itemsize, "out")
        rest: list[np.generic] = (
            [np.uint32(n), *(each.pointer for each in inputs)] if inputs else []
        )
        unit = unit_applying(self.root, function)
        launch = Launch(unit, (-(-n // BLOCK), 1, 1), (min(n, BLOCK), 1, 1), (out.pointer, *rest))
        (outcome,) = device.run([launch])
        if outcome.findings:
            fault = outcome.findings[0]
            raise ReducelabError(f"{self.root.name}: {function}() cannot be run: {fault.message}")
        result = device.download(out, np.uint8).view(returns)
        for buffer in (out, *inputs):
            device.free(buffer)
        return result


def finish_own(root: Root, totals: Array) -> Array:
    with OwnOp(root) as op:
        return op.finish(totals)


def unit_applying(root: Root, function: str) -> Unit:
    """A kernel that applies one of the op's functions, and stores through its first argument."""
    assert root.own
    return make_unit(_kernels(), f"apply_{function}", Op((root,), root.own.element), BLOCK)


@cache
def _kernels() -> Source:
    return read_source(Path(__file__).with_suffix(".cu"))
