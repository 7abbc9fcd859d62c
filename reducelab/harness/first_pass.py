"""Give a kernel's parameters their arguments, and say which arrays its launch needs."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from reducelab.compiler.cpp.arithmetic import Number
from reducelab.devices.card import Card
from reducelab.formula.accumulators import ARGS, Op
from reducelab.formula.dtypes import Array
from reducelab.formula.tree import Reduce, lengths
from reducelab.harness.geometry import (
    FAR,
    BadSize,
    Geometry,
    require_launchable,
    whole_number,
    work_out,
)
from reducelab.harness.passes import Argument, Output, PlannedLaunch, Struct
from reducelab.harness.program import USUAL_MOST_BLOCKS, Program
from reducelab.harness.signature import Slot

GENEROUS = 4
"""An array of unknown length has this many elements for each of the input's, or for each thread."""
SPARE = 4096


def first_pass(
    program: Program,
    sizes: Mapping[str, int],
    card: Card,
    scalars: Mapping[str, Number] | None = None,
) -> PlannedLaunch:
    geometry = work_out(program, sizes, card, scalars)
    require_launchable(program, geometry)
    signature, blocks, threads = program.signature, geometry.blocks, geometry.threads
    shape = signature.shape(sizes)
    # A grid that grows with n is not compiled in, or every size would need compiling.
    known = program.grid or program.output == "total"
    unit = program.unit(max(1 << (blocks - 1).bit_length() if known else 0, USUAL_MOST_BLOCKS))

    outputs = {out.name: out for out in _results(program, sizes, geometry)}
    for slot in signature.scratch:
        length = length_of(program, slot, sizes, geometry)
        # Hosts clear their counters and locks before each launch.
        reads = bool(slot.uses - {"write"})
        start = bytes(length * slot.numpy.itemsize) if reads else None
        outputs[slot.name] = Output(slot.name, slot.numpy, length, start, resets=reads)

    share, sharers = (-(-shape[0] // blocks), threads) if program.whole_array else (shape[-1], 1)
    merges = threads.bit_length() + (blocks if program.output == "total" else 0)
    return PlannedLaunch(
        unit,
        geometry.grid,
        geometry.block,
        geometry.shared,
        arguments(program, geometry.names),
        tuple(outputs.values()),
        -(-share // sharers) + merges,
        share + merges,
        shrinks=_is_capped(program, card),
    )


def length_of(program: Program, slot: Slot, sizes: Mapping[str, int], geometry: Geometry) -> int:
    """The elements of an array that no formula describes."""
    if given := dict(program.signature.lengths).get(slot.name):
        return max(whole_number(given, geometry.names), 0) * slot.parameter.width
    n = math.prod(program.signature.shape(sizes))
    if program.checks_answer:  # scratch holds no more than a value for each element or thread
        return max(n, geometry.blocks * geometry.threads) + SPARE
    return (GENEROUS * max(n, geometry.blocks * geometry.threads) + SPARE) * slot.parameter.width


def arguments(
    program: Program, names: Mapping[str, Number], arrays: Mapping[str, str] | None = None
) -> tuple[Argument, ...]:
    """`arrays` gives some pointers other arrays than those of their own names."""

    def value(slot: Slot) -> str | np.generic:
        if slot.parameter.pointer:
            return (arrays or {}).get(slot.name, slot.name)
        number, dtype = names[slot.name], slot.number
        assert dtype
        if slot.counts and not dtype.limits[0] <= number <= dtype.limits[1]:
            raise BadSize(
                f"{program.file.name} takes {slot.name} as {dtype.name}, which cannot hold "
                f"{number}: make it a size_t"
            )
        return dtype.numpy.type(number)  # type: ignore[no-any-return]

    bound: list[Argument] = []
    for position, parameter in enumerate(program.parameters):
        own = [each for each in program.signature.slots if each.position == position]
        if own and own[0].name == parameter.name:
            bound.append(value(own[0]))
        else:
            bound.append(Struct(parameter.itemsize, tuple((s.offset, value(s)) for s in own)))
    return tuple(bound)


def require_room(slot: Slot, length: int) -> None:
    """Other arrays are made to measure, but a variable has the length that it was declared with."""
    if slot.symbol and length > (room := slot.parameter.count * slot.parameter.width):
        raise BadSize(f"{slot.name} holds {room:,} elements, and not {length:,}")


def merging_op(program: Program, index: int) -> Op | None:
    """What combines a result's partial values, if blocks can each leave one."""
    if program.tree is None:
        return program.op
    output = program.tree.outputs[index]
    node = output.node
    if not isinstance(node, Reduce) or node.op.name in (*ARGS, "var") or not node.op.scalar:
        return None
    return node.op.accumulating_in(output.dtype)


def _results(program: Program, sizes: Mapping[str, int], geometry: Geometry) -> list[Output]:
    signature, outputs = program.signature, []
    starts: dict[str, Array] = {}  # several results may be fields of one array
    for index, member in enumerate(signature.results):
        slot, op = member.slot, merging_op(program, index)
        if program.tree:
            shape, dtype = lengths(program.tree.outputs[index].node.shape, sizes), slot.numpy
        else:
            shape, dtype = signature.shape(sizes)[:-1], program.op.accumulator
        partial = program.output == "partials" and not shape
        size = geometry.blocks if partial else math.prod(shape)
        room = size
        if slot.name in dict(signature.lengths):
            room = max(size, length_of(program, slot, sizes, geometry))
            size = room if partial else size  # such as one for each warp
        require_room(slot, room)
        adds = "atomic" in slot.uses or (op is not None and "read" in slot.uses)
        out = Output(slot.name, dtype, size, room=room, partial=partial, symbol=slot.symbol)
        if not partial and (adds or (not shape and not program.tree)):
            start = starts.setdefault(slot.name, np.zeros(room, dtype))
            start[member.field or ...] = op.identity() if op else 0
            out = replace(out, start=start.tobytes(), resets=slot.uses != {"write"})
        outputs.append(out)
    return outputs


def _is_capped(program: Program, card: Card) -> bool:
    """Whether its grid stops growing, so that the kernel must loop, and fewer blocks would do."""
    if program.output != "total" or not program.grid:
        return False
    if not isinstance(program.grid, tuple):
        return program.grid == "card" or bool(program.launch.computes)
    try:
        far = (program.signature.sizes((n,) * len(program.signature.axes)) for n in (FAR, 2 * FAR))
        return len({work_out(program, sizes, card).blocks for sizes in far}) == 1
    except BadSize:
        return False
