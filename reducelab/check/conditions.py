"""Probes that change how a kernel is run, and not what it is given: other orders, and twice."""

import re
from collections.abc import Iterator
from dataclasses import replace

from reducelab.check.probes import Probe, Promise
from reducelab.check.special_values import suits
from reducelab.compiler.cpp.syntax import without_comments
from reducelab.devices.card import Card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.program import Program

BLOCKS = 7
MOST_BLOCKS = 64


def other_conditions(program: Program, card: Card, promise: Promise, most: int) -> Iterator[Probe]:
    """Only those that the PTX says could matter. `most` is the largest n that has been tried."""
    axis = None if program.whole_array else 1
    if promise.shapes:
        shape = promise.shapes[-1]
    elif program.whole_array:  # several blocks, each with work, and a warp that is partly idle
        blocks = min(program.grid, MOST_BLOCKS) if isinstance(program.grid, int) else 0
        shape = (min(max(blocks, BLOCKS) * program.tile + program.tile // 2 + 3, most),)
    else:
        shape = (5, 1_031)
    usual = Probe(shape, axis=axis, essential=True)
    # An extreme is lost only if its own block or warp is the late one, so try it at each end.
    picks = any(root.name.endswith(("min", "max")) for root in program.op.roots)
    placed = [replace(usual, winner=place) for place in (0, usual.n // 2, -1)] if picks else [usual]
    if picks and suits(
        "-0.0", program.op
    ):  # atomics on its bits may disagree about which side it is
        placed.append(
            replace(
                usual,
                style="opposite" if program.op.name == "min" else "plain",
                winner=0,
                special="-0.0",
            )
        )

    device, unit = SimulatedDevice(card), program.unit()
    for order in device.schedules(unit):
        yield from (replace(each, order=order) for each in placed)
    has_state = any(variable.space == "global" for variable in program.instructions().variables)
    if has_state and not _host_may_reset(program):
        yield replace(usual, second_launch=True)
    grid_grows = program.whole_array and not (program.grid or promise.shapes)
    if grid_grows and device.waits_for_blocks(unit):  # which a card may have no room to start
        resident = card.sms * card.resident_blocks(program.block, program.shared_bytes)
        yield Probe(((resident + 2) * program.tile - 1,), essential=True)


def _host_may_reset(program: Program) -> bool:
    """Whether host code can write `__device__` variables between launches. An exercise has none."""
    code = without_comments(program.file.source.text.encode())
    reaches = re.search(rb"\bcuda(MemcpyToSymbol|GetSymbolAddress)", code)
    return bool(reaches) and program.file.only_headers is None
