"""Plan the launches that reduce an array on a device, and read the answer that they leave."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.devices.protocol import Buffer, Device, Launch
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.reference import merge_partials
from reducelab.harness.kernels import stage_for_axes
from reducelab.harness.layout import PACKET_BYTES, Layout, lay_out
from reducelab.harness.program import LARGEST_GRID, LARGEST_SHARED, USUAL_MOST_BLOCKS, Program
from reducelab.harness.ragged_rows import Reading, run_bytes
from reducelab.harness.schedule import Schedule, batched, choose_schedule

TVM_FACTOR = 16
THREADS_WITH_TUPLES = 1024
"""Packets and a tuple take up to 64 registers a thread, and an SM has 64K."""


@dataclass(frozen=True)
class Step:
    """A pass, before it has memory. It reads the one before's output."""

    unit: Unit
    grid: tuple[int, int, int]
    block: int
    shared: int
    extent: np.generic
    """The kernel's third argument."""
    outputs: int
    depth: int
    """The most roundings that it can put between an element and an output."""


@dataclass(frozen=True)
class Plan:
    program: Program
    layout: Layout
    steps: tuple[Step, ...]
    schedule: Schedule | None = None

    @property
    def depth(self) -> int:
        return sum(step.depth for step in self.steps)


def plan_passes(
    program: Program, layout: Layout, card: Card, schedule: Schedule | None = None
) -> Plan:
    """Touches no device, so it also serves to refuse a job before anything has run."""
    if _needs_wide_index(program, layout) and not program.compiled_for:
        program = replace(program, op=replace(program.op, index=DTYPES["u64"]))
    if program.file.takes_axes:
        schedule = schedule or _default_schedule(program, layout, card)
        steps = _steps_along_axes(program, layout, card, schedule)
    elif layout.flat:
        steps = _flat_steps(program, layout.length, card)
    else:
        raise ReducelabError(
            f"{program.file.title} reduces a whole array to one answer: "
            f"for axes, use {stage_for_axes().title}"
        )
    for step in steps:
        if step.grid[0] > LARGEST_GRID:
            raise ReducelabError(f"{step.grid[0]} blocks are too many for a grid: raise --block")
        if step.shared > LARGEST_SHARED:
            raise ReducelabError(
                f"{step.block} accumulators of {program.op.name} need more than 48 KiB of shared "
                "memory: use a smaller block or factor"
            )
    return Plan(program, layout, tuple(steps), schedule)


@dataclass
class Passes:
    """A plan, with memory for its outputs until the `with` block ends."""

    plan: Plan
    device: Device
    scratch: Callable[[int, str], Buffer] | None = None
    """Lends memory by size and name, for callers who cannot wait for it to be allocated."""
    launches: list[Launch] = field(default_factory=list, init=False)
    outputs: list[Buffer] = field(default_factory=list, init=False)

    def __enter__(self) -> Self:
        program = self.plan.program
        presets = program.output == "total" and not program.file.stores_total
        source = np.uint64(self.plan.layout.address)
        try:
            for step in self.plan.steps:
                out = self._allocate(step.outputs * program.op.accumulator.itemsize)
                preset = (out, program.op.identity().tobytes()) if presets else None
                arguments = (source, out.pointer, step.extent)
                block = (step.block, 1, 1)
                launch = Launch(step.unit, step.grid, block, arguments, step.shared, preset)
                self.launches.append(launch)
                source = out.pointer
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self.outputs and not self.scratch:
            self.device.free(self.outputs.pop())

    def read(self) -> tuple[NDArray[Any], ...]:
        """Each root's answers, in the output's shape, once the launches have run."""
        op, layout = self.plan.program.op, self.plan.layout
        totals = np.empty(0, op.accumulator)
        if self.outputs:
            totals = self.device.download(self.outputs[-1], np.uint8).view(op.accumulator)
        if len(totals) > layout.rows:
            totals = merge_partials(op, totals)
        return tuple(map(layout.shape_output, op.finish(totals, layout.length)))

    def _allocate(self, nbytes: int) -> Buffer:
        if self.scratch:
            self.outputs.append(self.scratch(nbytes, f"pass {len(self.outputs)}"))
        else:
            self.outputs.append(self.device.allocate(nbytes, "out"))
        return self.outputs[-1]


def _needs_wide_index(program: Program, layout: Layout) -> bool:
    """Below 2^31, an index plus a grid's stride cannot wrap."""
    grid = program.grid if isinstance(program.grid, int) else 1
    return max(layout.span, grid * elements_per_block(program)) >= 2**31


def elements_per_block(program: Program) -> int:
    width = PACKET_BYTES // program.op.dtype.itemsize if program.file.loads_packets else 1
    return program.block * program.per_thread * width


def _flat_steps(program: Program, n: int, card: Card) -> list[Step]:
    covering = max(1, -(-n // elements_per_block(program)))
    if program.grid == "card":
        resident = card.resident_blocks(program.block, program.shared_bytes)
        if program.file.loads_packets and not program.op.scalar:
            resident = min(resident, THREADS_WITH_TUPLES // program.block)
        grid = min(covering, card.sms * resident)
    else:
        grid = int(program.grid or covering)
    steps = [_flat_step(program, program.unit(max(grid, USUAL_MOST_BLOCKS)), grid, n)]

    # The host combines a user's partials, except for tuples: only the device has their combine.
    if program.file.stage or not program.op.scalar:
        unit = program.unit() if program.op.maps_to_itself else program.unit(LATER_PASS=1)
        strides = program.file.source.launch.grid is not None
        while (n := steps[-1].outputs) > 1:
            grid = 1 if strides else -(-n // max(2, elements_per_block(program)))
            steps.append(_flat_step(program, unit, grid, n))
    return steps


def _flat_step(program: Program, unit: Unit, grid: int, n: int) -> Step:
    count = program.op.index if program.file.stage else _count_type(program, unit, n)
    total = program.output == "total"
    # A stage has a loop and then a tree. Of a user's kernel we know only its block's share.
    serial = -(-n // (grid * program.block if program.file.stage else grid))
    depth = serial + program.block.bit_length() + (grid if total else 0)
    extent, outputs = count.numpy.type(n), 1 if total else grid
    return Step(unit, (grid, 1, 1), program.block, program.shared_bytes, extent, outputs, depth)


def _count_type(program: Program, unit: Unit, n: int) -> DType:
    count = DTYPES[compile_ptx(unit).parameters[2].dtype]
    if n > count.largest_whole:
        raise ReducelabError(
            f"{program.file.name} takes n as {count.name}, which cannot hold {n}: make it a size_t"
        )
    return count


def _default_schedule(program: Program, layout: Layout, card: Card) -> Schedule:
    factor = program.factor or (None if program.predicate else TVM_FACTOR)
    loads, ragged = program.per_thread, program.file.reads_ragged_rows
    schedule = choose_schedule(layout, card, program.block, factor, loads=loads, ragged=ragged)
    return schedule if factor else batched(schedule, layout, card, program.op.accumulator.itemsize)


def _steps_along_axes(
    program: Program, layout: Layout, card: Card, schedule: Schedule
) -> list[Step]:
    if layout.rows == 0:
        return []
    steps = [_axes_step(program, layout, schedule)]
    if schedule.splits > 1:
        partials = lay_out(0, 1, (layout.rows, schedule.splits), axis=1)
        merging = replace(choose_schedule(partials, card, program.block, packets=False), splits=1)
        macros = {} if program.op.maps_to_itself else {"LATER_PASS": 1}
        steps.append(_axes_step(replace(program, predicate=True), partials, merging, **macros))
    return steps


def _axes_step(program: Program, layout: Layout, schedule: Schedule, **macros: int) -> Step:
    program = replace(program, block=schedule.block, per_thread=schedule.loads)
    if schedule.reading == Reading.STAGED and program.shared is None:
        program = replace(program, shared=run_bytes(layout, schedule.rows * schedule.batch))
    index = program.op.index
    unit = program.unit(
        FACTOR=schedule.factor,
        BATCH=schedule.batch,
        COLUMNS=int(schedule.columns),
        READING=schedule.reading.name,
        WIDTH=schedule.width,
        PREDICATE=int(program.predicate),
        KEPT_RANK=len(layout.kept),
        REDUCED_RANK=len(layout.reduced),
        OFFSET=DTYPES[index.name.replace("u", "i")].cpp,
        **macros,
    )
    grid = (-(-layout.rows // (schedule.rows * schedule.batch)), schedule.splits, 1)
    serial = math.ceil(layout.length / (schedule.factor * schedule.splits))
    return Step(
        unit,
        grid,
        schedule.block,
        program.shared_bytes,
        layout.argument(index.itemsize),
        outputs=layout.rows * schedule.splits,
        depth=serial + schedule.block.bit_length(),
    )
