"""Find out how many rows a block takes, for a kernel that is given (in, out, rows, columns)."""

from collections import defaultdict

import numpy as np

from reducelab.devices.card import load_card
from reducelab.devices.protocol import Launch
from reducelab.devices.simulated import SimulatedDevice
from reducelab.formula.dtypes import DTYPES
from reducelab.harness.program import Program
from reducelab.sim.events import Access, Observer
from reducelab.sim.lanes import Value
from reducelab.sim.region import expand

COLUMNS = 4
WORK_LIMIT = 500_000


def count_rows_per_block(program: Program) -> int | None:
    """The outputs that one block writes, or None if it does not read those rows for them."""
    op, rows, touched = program.op, program.block, _Touched()
    sizes = [DTYPES[each.dtype] for each in program.parameters[2:]]
    if sizes[0].largest_whole < rows:
        return None
    device = SimulatedDevice(load_card("t4"), observers=[touched], work_limit=WORK_LIMIT)
    arguments = (
        device.upload(np.ones(rows * COLUMNS, op.dtype.numpy), "in").pointer,
        device.upload(np.repeat(op.identity(), rows), "out").pointer,
        sizes[0].numpy.type(rows),
        sizes[1].numpy.type(COLUMNS),
    )
    device.run([Launch(program.unit(), (1, 1, 1), (rows, 1, 1), arguments, program.shared_bytes)])
    written = {offset // op.accumulator.itemsize for offset in touched.offsets["out"]}
    read = {offset // (COLUMNS * op.dtype.itemsize) for offset in touched.offsets["in"]}
    return len(written) if written and written == read == set(range(len(written))) else None


class _Touched(Observer):
    def __init__(self) -> None:
        self.offsets: dict[str, set[int]] = defaultdict(set)

    def on_access(self, access: Access, values: list[Value]) -> None:
        if access.region.space == "global":
            offsets = access.lanes.flatten(expand(access.at))
            self.offsets[access.region.name].update(offsets.tolist())
