"""Find out how many rows a block takes, for a kernel that is given (in, out, rows, columns)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from reducelab.devices.card import load_card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.first_pass import first_pass
from reducelab.harness.geometry import BadSize
from reducelab.harness.passes import Passes, Plan
from reducelab.harness.program import Program
from reducelab.sim.events import Access, Observer
from reducelab.sim.lanes import Value
from reducelab.sim.region import expand

COLUMNS = 4
WORK_LIMIT = 500_000


def count_rows_per_block(program: Program) -> int | None:
    """The outputs that one block writes, or None if it does not read those rows for them."""
    op, rows, touched = program.op, program.block, _Touched()
    signature, card = program.signature, load_card("t4")
    sizes = signature.sizes((rows, COLUMNS))
    try:
        launch = first_pass(replace(program, grid=1), sizes, card)
    except BadSize:
        return None
    device = SimulatedDevice(card, observers=[touched], work_limit=WORK_LIMIT)
    ones = device.upload(np.ones(rows * COLUMNS, op.dtype.numpy), signature.source)
    with Passes(
        Plan(program, {signature.source: ones.address}, (launch,), sizes), device
    ) as passes:
        device.run(passes.launches)
    written = {offset // op.accumulator.itemsize for offset in touched.offsets[signature.result]}
    read = {offset // (COLUMNS * op.dtype.itemsize) for offset in touched.offsets[signature.source]}
    return len(written) if written and written == read == set(range(len(written))) else None


class _Touched(Observer):
    def __init__(self) -> None:
        self.offsets: dict[str, set[int]] = defaultdict(set)

    def on_access(self, access: Access, values: list[Value]) -> None:
        if access.region.space == "global":
            offsets = access.lanes.flatten(expand(access.at))
            self.offsets[access.region.name].update(offsets.tolist())
