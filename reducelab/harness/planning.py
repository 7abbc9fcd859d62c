"""Plan the launches that take an array on a device to its answer."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import BUILT_IN, find_op
from reducelab.harness.configure import configure
from reducelab.harness.kernels import stage_for_axes, stage_for_tuples
from reducelab.harness.layout import Axis, Layout, lay_out
from reducelab.harness.passes import Output, Plan, PlannedLaunch
from reducelab.harness.program import (
    LARGEST_GRID,
    LARGEST_SHARED,
    USUAL_MOST_BLOCKS,
    Program,
    holds,
)
from reducelab.harness.ragged_rows import Reading, run_bytes
from reducelab.harness.schedule import Schedule, batched, choose_schedule
from reducelab.harness.settings import Settings

TVM_FACTOR = 16
THREADS_WITH_TUPLES = 1024
"""Packets and a tuple take up to 64 registers a thread, and an SM has 64K."""
FINISHING_BLOCK = 1024


def plan_passes(
    program: Program,
    layout: Layout,
    card: Card,
    schedule: Schedule | None = None,
    *,
    finish_on_host: bool = False,
) -> Plan:
    """Touches no device, so it also serves to refuse a job before anything has run.

    `finish_on_host` leaves partial numbers to the host, for callers who time nothing.
    """
    if _needs_wide_index(program, layout) and not program.compiled_for:
        program = replace(program, op=replace(program.op, index=DTYPES["u64"]))
    if program.op.index.name == "u64":  # the type of n may have followed
        program = replace(program, parameters=compile_ptx(program.unit()).parameters)
    if layout.rows == 0 and not program.whole_array:
        passes = []
    elif program.takes_axes:
        schedule = schedule or _default_schedule(program, layout, card)
        passes = list(_passes_along_axes(program, layout, card, schedule))
    elif not program.whole_array:
        passes = [_matrix_pass(program, layout)]
    elif layout.flat:
        passes = [_first_pass(program, layout.length, card)]
        if passes[0].output.size > 1 and not (finish_on_host and program.op.scalar):
            passes += _later_passes(program, passes[0])
    else:
        raise ReducelabError(
            f"{program.file.title} reduces a whole array to one answer: "
            f"for axes, use {stage_for_axes().title}"
        )
    for each in passes:
        if each.grid[0] > LARGEST_GRID:
            raise ReducelabError(f"{each.grid[0]} blocks are too many for a grid: raise --block")
        if each.shared > LARGEST_SHARED:
            raise ReducelabError(
                f"{each.threads} accumulators of {program.op.name} need more than 48 KiB of "
                "shared memory: use a smaller block or factor"
            )
    return Plan(program, layout, tuple(passes), schedule)


def _launch(
    program: Program,
    unit: Unit,
    grid: tuple[int, int, int],
    values: dict[str, Any],
    *,
    outputs: int,
    share: int,
    sharers: int,
    after: PlannedLaunch | None = None,
) -> PlannedLaunch:
    """Bind each parameter. A block has `share` elements of an output, among `sharers` threads."""
    total = program.output == "total"
    start = program.op.identity().tobytes() if total else None
    name = f"{after.output.name}'" if after else "out"
    output = Output(name, program.op.accumulator, outputs, start, program.reads_output)
    values = {"in": after.output.name if after else "in", "out": name} | values
    arguments = []
    for binding, parameter in zip(program.bindings, program.parameters, strict=True):
        if isinstance(value := values[binding], int):
            dtype = DTYPES[parameter.dtype]
            if value > dtype.largest_whole:
                raise ReducelabError(
                    f"{program.file.name} takes {binding} as {dtype.name}, which cannot hold "
                    f"{value}: make it a size_t"
                )
            value = dtype.numpy.type(value)
        arguments.append(value)
    merges = program.block.bit_length() + (grid[0] if total else 0)
    block, depths = (program.block, 1, 1), (-(-share // sharers) + merges, share + merges)
    return PlannedLaunch(unit, grid, block, program.shared_bytes, tuple(arguments), output, *depths)


def _needs_wide_index(program: Program, layout: Layout) -> bool:
    """Below 2^31, an index plus a grid's stride cannot wrap."""
    grid = program.grid if isinstance(program.grid, int) else 1
    return max(layout.span, grid * program.tile) >= 2**31


def _first_pass(program: Program, n: int, card: Card) -> PlannedLaunch:
    covering = max(1, -(-n // program.tile))
    if program.grid == "card":
        resident = card.resident_blocks(program.block, program.shared_bytes)
        if program.load_bytes and not program.op.scalar:
            resident = min(resident, THREADS_WITH_TUPLES // program.block)
        grid = min(covering, card.sms * resident)
    else:
        grid = int(program.grid or covering)
    # A grid that grows with n is not compiled in, or every size would need compiling.
    known = program.grid or program.output == "total"
    unit = program.unit(max(1 << (grid - 1).bit_length() if known else 0, USUAL_MOST_BLOCKS))
    return _flat_pass(program, unit, grid, n)


def _flat_pass(
    program: Program, unit: Unit, grid: int, n: int, after: PlannedLaunch | None = None
) -> PlannedLaunch:
    return _launch(
        program,
        unit,
        (grid, 1, 1),
        {"n": n},
        outputs=1 if program.output == "total" else grid,
        share=-(-n // grid),
        sharers=program.block,
        after=after,
    )


def _later_passes(program: Program, last: PlannedLaunch) -> Iterator[PlannedLaunch]:
    """The kernel reduces its own partial results if it can. Otherwise stage 10 does."""
    unit = _unit_for_partials(program)
    if unit is None:
        program, unit = _finisher(program)
    while (n := last.output.size) > 1:
        grid = 1 if program.grid else -(-n // program.tile)
        yield (last := _flat_pass(program, unit, grid, n, last))


def _unit_for_partials(program: Program) -> Unit | None:
    op = program.op
    any_grid = "card" in (program.grid, program.file.source.launch.grid)
    if not (any_grid if program.grid else program.tile > 1) or program.divides:
        return None
    if op.maps_to_itself:
        # A narrower type than the op's usual one may hold a block's total, but not the whole.
        return program.unit() if op.roots == find_op(op.name, op.dtype).roots else None
    if not program.compiled_for:
        with suppress(CompileError):
            later = compile_ptx(unit := program.unit(LATER_PASS=1))
            unchanged = later.text == compile_ptx(program.unit()).text
            return unit if holds(later.parameters[0], op) and not unchanged else None
    return None


def _finisher(program: Program) -> tuple[Program, Unit]:
    op, root = program.op, program.op.roots[0]
    finisher = configure(stage_for_tuples(), Settings())
    if not op.scalar or root.own:
        finisher = replace(finisher, op=op)
        return finisher, finisher.unit(LATER_PASS=1)
    name = next(name for name, (*_, ufunc) in BUILT_IN.items() if ufunc is root.ufunc)
    finisher = replace(finisher, op=find_op(name, root.number), block=FINISHING_BLOCK)
    return finisher, finisher.unit()


def _matrix_pass(program: Program, layout: Layout) -> PlannedLaunch:
    rows, columns = layout.rows, layout.length
    by_rows = rows == 1 or layout.kept == (Axis(rows, columns),)
    if not by_rows or layout.reduced != (Axis(columns, 1),):
        raise ReducelabError(
            f"{program.file.title} reduces the rows of a matrix: use --shape ROWS,COLUMNS --axis 1"
        )
    grid = (-(-rows // (program.rows_per_block or 1)), 1, 1)
    sizes = {"rows": rows, "columns": columns}
    return _launch(program, program.unit(), grid, sizes, outputs=rows, share=columns, sharers=1)


def _default_schedule(program: Program, layout: Layout, card: Card) -> Schedule:
    factor = program.factor or (None if program.predicate else TVM_FACTOR)
    loads, ragged = program.per_thread, bool(program.load_bytes)
    schedule = choose_schedule(layout, card, program.block, factor, loads=loads, ragged=ragged)
    return schedule if factor else batched(schedule, layout, card, program.op.accumulator.itemsize)


def _passes_along_axes(
    program: Program, layout: Layout, card: Card, schedule: Schedule
) -> Iterator[PlannedLaunch]:
    yield (first := _axes_pass(program, layout, schedule))
    if schedule.splits > 1:
        partials = lay_out(0, 1, (layout.rows, schedule.splits), axis=1)
        merging = replace(choose_schedule(partials, card, program.block, packets=False), splits=1)
        yield _axes_pass(replace(program, predicate=True), partials, merging, first)


def _axes_pass(
    program: Program, layout: Layout, schedule: Schedule, after: PlannedLaunch | None = None
) -> PlannedLaunch:
    program = replace(program, block=schedule.block, per_thread=schedule.loads)
    if schedule.reading == Reading.STAGED and program.shared is None:
        program = replace(program, shared=run_bytes(layout, schedule.rows * schedule.batch))
    index = program.op.index
    later: dict[str, Any] = {"LATER_PASS": 1} if after and not program.op.maps_to_itself else {}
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
        **later,
    )
    return _launch(
        program,
        unit,
        (-(-layout.rows // (schedule.rows * schedule.batch)), schedule.splits, 1),
        {"layout": layout.argument(index.itemsize)},
        outputs=layout.rows * schedule.splits,
        share=-(-layout.length // schedule.splits),
        sharers=schedule.factor,
        after=after,
    )
