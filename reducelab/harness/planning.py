"""Plan the launches that take an array on a device to its answer."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from reducelab.compiler.cpp.arithmetic import Number
from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import BUILT_IN, Op, find_op
from reducelab.harness.configure import configure
from reducelab.harness.first_pass import arguments, first_pass, merging_op
from reducelab.harness.geometry import Geometry, require_launchable
from reducelab.harness.kernels import stage_for_axes, stage_for_tuples
from reducelab.harness.layout import Axis, Layout, lay_out
from reducelab.harness.passes import Output, Plan, PlannedLaunch
from reducelab.harness.program import Program, holds
from reducelab.harness.row_split import RowSplit, choose_split
from reducelab.harness.settings import Settings

TVM_FACTOR = 16
FINISHING_BLOCK = 1024


def plan_launch(
    program: Program,
    sizes: Mapping[str, int],
    addresses: Mapping[str, int],
    card: Card,
    scalars: Mapping[str, Number] | None = None,
    *,
    finish_on_host: bool = False,
) -> Plan:
    """For inputs in C order. It touches no device, so it can refuse a job before anything runs.

    `finish_on_host` leaves partial numbers to the host, for callers who time nothing.
    """
    signature = program.signature
    if program.is_op:
        address, itemsize = addresses.get(signature.source, 0), program.op.dtype.itemsize
        layout = lay_out(address, itemsize, signature.shape(sizes), axis=-1)
        return plan_passes(program, layout, card, finish_on_host=finish_on_host)
    passes = [first := first_pass(program, sizes, card, scalars)]
    for index, member in enumerate(signature.results):
        partials = next(each for each in first.outputs if each.name == member.slot.name)
        op = merging_op(program, index)
        if op and partials.partial and not (finish_on_host or member.field):
            passes += _later_passes(*_finisher(op), partials)
    return Plan(program, addresses, tuple(passes), sizes)


def plan_passes(
    program: Program,
    layout: Layout,
    card: Card,
    *,
    finish_on_host: bool = False,
) -> Plan:
    """`plan_launch` for an op, whose input may lie in memory in any way."""
    if _needs_wide_index(program, layout) and not program.compiled_for:
        program = replace(program, op=replace(program.op, index=DTYPES["u64"]))
    if program.op.index.name == "u64":  # the type of n may have followed
        program = _with_parameters(program)
    signature = program.signature
    sizes = signature.sizes((layout.rows, layout.length)[-len(signature.axes) :])
    split = None
    if layout.rows == 0 and not program.whole_array:
        passes = []
    elif program.takes_axes:
        factor = program.factor or (None if program.predicate else TVM_FACTOR)
        split = choose_split(layout, card, program.block, factor, loads=program.per_thread)
        passes = list(_passes_along_axes(program, layout, card, split))
    else:
        _require_rows(program, layout)
        passes = [first := first_pass(program, sizes, card)]
        if first.output.partial and not (finish_on_host and program.op.scalar):
            unit = _unit_for_partials(program) if first.output.size > 1 else program.unit()
            finisher = (program, unit) if unit else _finisher(program.op)
            passes += _later_passes(*finisher, first.output)
    inputs = {signature.source: layout.address}
    return Plan(program, inputs, tuple(passes), sizes, layout, split)


def _require_rows(program: Program, layout: Layout) -> None:
    rows, columns, title = layout.rows, layout.length, program.file.title
    if program.whole_array:
        if not layout.flat:
            raise ReducelabError(
                f"{title} reduces a whole array to one answer: "
                f"for axes, use {stage_for_axes().title}"
            )
    elif layout.reduced != (Axis(columns, 1),) or (
        rows != 1 and layout.kept != (Axis(rows, columns),)
    ):
        raise ReducelabError(
            f"{title} reduces the rows of a matrix: use --shape ROWS,COLUMNS --axis 1"
        )


def _needs_wide_index(program: Program, layout: Layout) -> bool:
    """Below 2^31, an index plus a grid's stride cannot wrap."""
    grid = program.grid if isinstance(program.grid, int) else 1
    return max(layout.span, grid * program.tile) >= 2**31


def _with_parameters(program: Program) -> Program:
    parameters = compile_ptx(program.unit()).parameters
    slots = tuple(
        replace(slot, parameter=parameters[slot.position])
        if "." not in slot.name and not slot.symbol
        else slot
        for slot in program.signature.slots
    )
    signature = program.signature
    inputs, results = (
        tuple(each._replace(slot=slots[signature.slots.index(each.slot)]) for each in members)
        for members in (signature.inputs, signature.results)
    )
    signature = replace(signature, slots=slots, inputs=inputs, results=results)
    return replace(program, parameters=parameters, signature=signature)


def _later_passes(program: Program, unit: Unit, last: Output) -> Iterator[PlannedLaunch]:
    """The kernel reduces its own partial results if it can. Otherwise stage 10 does."""
    signature, threads = program.signature, program.block
    while (n := last.size) > 1:
        grid = 1 if program.grid else -(-n // program.tile)
        out = Output(f"{last.name}'", program.op.accumulator, grid, partial=True)
        names = {name: n for name, _ in signature.scalars}
        given = arguments(program, names, {signature.source: last.name, signature.result: out.name})
        share, merges = -(-n // grid), threads.bit_length()
        depths = -(-share // threads) + merges, share + merges
        shape = (grid, 1, 1), (threads, 1, 1), program.shared_bytes
        yield PlannedLaunch(unit, *shape, given, (last := out,), *depths)


def _unit_for_partials(program: Program) -> Unit | None:
    op = program.op
    signature, own_line = program.signature, program.file.source.launch_for(program.kernel)
    any_grid = "card" in (program.grid, own_line and own_line.grid)
    plain = [text for _, text in signature.scalars] == [*signature.axes] and not signature.scratch
    plain &= not any(each.symbol for each in signature.slots)
    if not plain or max(signature.multiples) > 1 or signature.pinned or signature.lengths:
        return None
    if program.block_shape or isinstance(program.shared, tuple) or isinstance(program.grid, tuple):
        return None
    if not (any_grid if program.grid else program.tile > 1) or program.divides:
        return None
    if op.maps_to_itself:
        # A narrower type than the op's usual one may hold a block's total, but not the whole.
        return program.unit() if op.roots == find_op(op.name, op.dtype).roots else None
    if program.file.uses_macros and not program.compiled_for:
        with suppress(CompileError):
            later = compile_ptx(unit := program.unit(LATER_PASS=1))
            unchanged = later.text == compile_ptx(program.unit()).text
            return unit if holds(later.parameters[0], op) and not unchanged else None
    return None


def _finisher(op: Op) -> tuple[Program, Unit]:
    root = op.roots[0]
    finisher = configure(stage_for_tuples(), Settings())
    if not op.scalar or root.own:
        finisher = replace(finisher, op=op)
        return finisher, finisher.unit(LATER_PASS=1)
    name = next(name for name, (*_, ufunc) in BUILT_IN.items() if ufunc is root.ufunc)
    finisher = replace(finisher, op=find_op(name, root.number), block=FINISHING_BLOCK)
    return finisher, finisher.unit()


def _passes_along_axes(
    program: Program, layout: Layout, card: Card, split: RowSplit
) -> Iterator[PlannedLaunch]:
    yield (first := _axes_pass(program, layout, split))
    if split.splits > 1:
        partials = lay_out(0, 1, (layout.rows, split.splits), axis=1)
        merging = replace(choose_split(partials, card, program.block, wide=False), splits=1)
        yield _axes_pass(replace(program, predicate=True), partials, merging, first)


def _axes_pass(
    program: Program, layout: Layout, split: RowSplit, after: PlannedLaunch | None = None
) -> PlannedLaunch:
    program = replace(program, block=split.block)
    later: dict[str, Any] = {"LATER_PASS": 1} if after and not program.op.maps_to_itself else {}
    unit = program.unit(FACTOR=split.factor, PREDICATE=int(program.predicate), **later)
    grid = (-(-layout.rows // split.rows), split.splits, 1)
    shape = grid, (program.block, 1, 1), program.shared_bytes
    require_launchable(program, Geometry(*shape, {}))
    source = after.output.name if after else program.signature.source
    name = f"{source}'" if after else program.signature.result
    out = Output(name, program.op.accumulator, layout.rows * split.splits)
    share, merges = -(-layout.length // split.splits), program.block.bit_length()
    given = source, name, layout.argument(wide=split.width > 1)
    depths = -(-share // split.factor) + merges, share + merges
    return PlannedLaunch(unit, *shape, given, (out,), *depths)
