"""The one way to launch: a plan names arrays and passes, and `Passes` gives them memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reducelab.compiler.unit import Unit
from reducelab.devices.protocol import Buffer, Device, Launch
from reducelab.formula.reference import merge_partials
from reducelab.harness.layout import Layout
from reducelab.harness.program import Program
from reducelab.harness.schedule import Schedule


@dataclass(frozen=True)
class Output:
    """An array that a pass writes."""

    name: str
    dtype: np.dtype[Any]
    size: int
    start: bytes | None = None
    """What it holds to begin with, if anything is promised."""
    resets: bool = False
    """Whether `start` is written before every launch, which takes time, or only once."""

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class PlannedLaunch:
    unit: Unit
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared: int
    arguments: tuple[str | np.generic, ...]
    """An array's name, or a value of exactly the parameter's type."""
    output: Output
    depth: int
    """The roundings between an element and an output, if its threads share the work."""
    worst_depth: int
    """And if one thread of each block does it all."""

    @property
    def blocks(self) -> int:
        return math.prod(self.grid)

    @property
    def threads(self) -> int:
        """In a block."""
        return math.prod(self.block)


@dataclass(frozen=True)
class Plan:
    program: Program
    layout: Layout
    passes: tuple[PlannedLaunch, ...]
    schedule: Schedule | None = None

    @property
    def inputs(self) -> dict[str, int]:
        """The address of each array that is on the device already."""
        return {"in": self.layout.address}

    @property
    def depth(self) -> int:
        return sum(each.depth for each in self.passes)

    @property
    def worst_depth(self) -> int:
        return sum(each.worst_depth for each in self.passes)


@dataclass
class Passes:
    """A plan, with memory for its outputs until the `with` block ends."""

    plan: Plan
    device: Device
    scratch: Callable[[int, str], Buffer] | None = None
    """Lends memory by size and name, for callers who cannot wait for it to be allocated."""
    launches: list[Launch] = field(default_factory=list, init=False)
    buffers: dict[str, Buffer] = field(default_factory=dict, init=False)

    def __enter__(self) -> Self:
        addresses = self.plan.inputs
        try:
            for planned in self.plan.passes:
                out = planned.output
                buffer = self.buffers[out.name] = self._allocate(out)
                addresses[out.name] = buffer.address
                arguments = tuple(
                    np.uint64(addresses[each]) if isinstance(each, str) else each
                    for each in planned.arguments
                )
                preset = (buffer, out.start) if out.start and out.resets else None
                shape = planned.grid, planned.block
                self.launches.append(
                    Launch(planned.unit, *shape, arguments, planned.shared, preset)
                )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self.buffers and not self.scratch:
            self.device.free(self.buffers.popitem()[1])

    def download(self, output: Output) -> NDArray[Any]:
        return self.device.download(self.buffers[output.name], np.uint8).view(output.dtype)

    def read(self) -> tuple[NDArray[Any], ...]:
        """Each root's answers, in the output's shape, once the launches have run."""
        program, layout, passes = self.plan.program, self.plan.layout, self.plan.passes
        op = program.op
        totals = self.download(passes[-1].output) if passes else np.empty(0, op.accumulator)
        if len(totals) > layout.rows or totals.dtype != op.accumulator:
            totals = merge_partials(op, totals)
        count = 1 if program.divides else layout.length
        return tuple(map(layout.shape_output, op.finish(totals, count)))

    def _allocate(self, out: Output) -> Buffer:
        if self.scratch:
            return self.scratch(out.nbytes, out.name)
        if out.start and not out.resets:
            return self.device.upload(np.frombuffer(out.start, np.uint8).copy(), out.name)
        return self.device.allocate(out.nbytes, out.name)
