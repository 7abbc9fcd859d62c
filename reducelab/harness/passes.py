"""The one way to launch: a plan names arrays and passes, and `Passes` gives them memory."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reducelab.compiler.unit import Unit
from reducelab.devices.protocol import Buffer, Device, Launch
from reducelab.formula.reference import merge_partials
from reducelab.formula.tree import Reduce, lengths
from reducelab.harness.layout import Layout
from reducelab.harness.program import Program
from reducelab.harness.row_split import RowSplit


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
    room: int = 0
    """Its length, if that is more than the `size` that the answer takes."""
    partial: bool = False
    """Whether it holds a value for each block, still to be combined."""
    symbol: str = ""
    """If it is a `__device__` variable, which has its memory already."""

    @property
    def nbytes(self) -> int:
        return max(self.size, self.room) * self.dtype.itemsize


class Struct(NamedTuple):
    """An argument that is a struct, which may hold arrays' addresses."""

    nbytes: int
    fields: tuple[tuple[int, str | np.generic], ...]
    """Each with its offset."""


Argument = str | np.generic | Struct
"""An array's name, or a value of exactly the parameter's type."""


@dataclass(frozen=True)
class PlannedLaunch:
    unit: Unit
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared: int
    arguments: tuple[Argument, ...]
    outputs: tuple[Output, ...]
    """The results, and then any scratch."""
    depth: int
    """The roundings between an element and an output, if its threads share the work."""
    worst_depth: int
    """And if one thread of each block does it all."""
    shrinks: bool = False
    """Whether fewer blocks will do, should a cooperative launch not fit on the card."""

    @property
    def output(self) -> Output:
        return self.outputs[0]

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
    inputs: Mapping[str, int]
    """The address of each array that is on the device already."""
    passes: tuple[PlannedLaunch, ...]
    sizes: Mapping[str, int]
    layout: Layout | None = None
    """Of an op's input."""
    split: RowSplit | None = None

    @property
    def result_shapes(self) -> list[tuple[int, ...]]:
        if tree := self.program.tree:
            return [lengths(each.node.shape, self.sizes) for each in tree.outputs]
        return [self.layout.output_shape] * len(self.program.op.roots) if self.layout else []

    def last_output(self, name: str) -> Output:
        """Later passes add a ' to the name of the partial results that they reduce."""
        outputs = (out for each in reversed(self.passes) for out in each.outputs)
        return next(out for out in outputs if out.name.rstrip("'") == name)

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
    launches: list[Launch] = field(default_factory=list, init=False)
    buffers: dict[str, Buffer] = field(default_factory=dict, init=False)
    _allocated: list[Buffer] = field(default_factory=list, init=False)

    def __enter__(self) -> Self:
        addresses = dict(self.plan.inputs)
        try:
            for planned in self.plan.passes:
                fresh = [out for out in planned.outputs if out.name not in self.plan.inputs]
                for out in fresh:
                    self.buffers[out.name] = self._allocate(out, planned.unit)
                    addresses[out.name] = self.buffers[out.name].address
                launch = Launch(
                    planned.unit,
                    planned.grid,
                    planned.block,
                    tuple(_packed(each, addresses) for each in planned.arguments),
                    planned.shared,
                    tuple((self.buffers[o.name], o.start) for o in fresh if o.start and o.resets),
                )
                self.launches.append(self._resident(launch) if planned.shrinks else launch)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._allocated:
            self.device.free(self._allocated.pop())

    def download(self, output: Output) -> NDArray[Any]:
        address = self.plan.inputs.get(output.name) or self.buffers[output.name].address
        buffer = Buffer(address, output.size * output.dtype.itemsize)
        return self.device.download(buffer, np.uint8).view(output.dtype)

    def read(self) -> tuple[NDArray[Any], ...]:
        """Each result or root, in its own shape, once the launches have run."""
        program, layout, passes = self.plan.program, self.plan.layout, self.plan.passes
        if layout is None:
            return tuple(map(self._result, range(len(program.signature.results))))
        op = program.op
        totals = self.download(passes[-1].output) if passes else np.empty(0, op.accumulator)
        if len(totals) > layout.rows or totals.dtype != op.accumulator:
            totals = merge_partials(op, totals)
        count = 1 if program.divides else layout.length
        return tuple(map(layout.shape_output, op.finish(totals, count)))

    def _result(self, index: int) -> NDArray[Any]:
        tree, member = self.plan.program.tree, self.plan.program.signature.results[index]
        assert tree
        output, named = self.plan.last_output(member.slot.name), tree.outputs[index]
        values = self.download(output)[member.field or ...]
        if output.partial and isinstance(node := named.node, Reduce):
            if (beside := tree.extreme_beside(node)) is None:
                values = merge_partials(node.op.accumulating_in(named.dtype), values)
            else:  # the index of the block with the best value, and of equal ones the smallest
                _, slot, part = self.plan.program.signature.results[beside]
                own = next(each for each in self.plan.passes[0].outputs if each.name == slot.name)
                order = np.argsort(values)
                best = getattr(self.download(own)[part or ...][order], node.op.name)()
                values = values[order[[best]]]
        return values.reshape(self.plan.result_shapes[index])

    def _resident(self, launch: Launch) -> Launch:
        if not self.device.is_cooperative(launch.unit):
            return launch
        grid, most = list(launch.grid), max(self.device.resident(launch), 1)
        while math.prod(grid) > most:
            longest = grid.index(max(grid))
            grid[longest] = max(1, grid[longest] * most // math.prod(grid))
        return replace(launch, grid=(grid[0], grid[1], grid[2]))

    def _allocate(self, out: Output, unit: Unit) -> Buffer:
        if out.symbol:
            return self.device.variable(unit, out.symbol)
        if out.start and not out.resets:
            buffer = self.device.upload(np.frombuffer(out.start, np.uint8).copy(), out.name)
        else:
            buffer = self.device.allocate(out.nbytes, out.name)
        self._allocated.append(buffer)
        return buffer


def _packed(argument: Argument, addresses: Mapping[str, int]) -> np.generic:
    if not isinstance(argument, Struct):
        return np.uint64(addresses[argument]) if isinstance(argument, str) else argument
    raw = bytearray(argument.nbytes)
    for offset, each in argument.fields:
        value = _packed(each, addresses).tobytes()
        raw[offset : offset + len(value)] = value
    return np.void(bytes(raw))
