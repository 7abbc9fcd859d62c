"""Watch a launch, to learn which elements it reads and which lines do what."""

from collections import defaultdict
from typing import Literal

import numpy as np

from reducelab.formula.reference import Array
from reducelab.sim.lanes import Lanes, Value
from reducelab.sim.observers.events import Access, Observer
from reducelab.sim.ptx.dataflow import LOADS
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.region import expand

Job = Literal["loads", "combines", "stores"]
MOST_LINES = 3


class Witness(Observer):
    def __init__(self, data: Array) -> None:
        self.reads = np.zeros(data.size, np.int64)
        """How often each element of the input was loaded."""
        self._itemsize = data.itemsize
        self._lines: dict[Job, dict[int, None]] = defaultdict(dict)

    def lines(self, *jobs: Job) -> tuple[int, ...]:
        """The first few lines that did these jobs, or failing that any job."""
        for wanted in (jobs, tuple(self._lines)):
            if found := [line for job in wanted for line in self._lines[job] if line]:
                return tuple(dict.fromkeys(found))[:MOST_LINES]
        return ()

    def on_access(self, access: Access, values: list[Value]) -> None:
        region, line = access.region, access.instruction.place.line
        loads = access.instruction.name in LOADS
        if region.space == "global" and region.name == "in" and loads:
            self._lines["loads"][line] = None
            first = access.lanes.flatten(expand(access.at)).astype(np.int64) // self._itemsize
            for step in range(max(1, access.size // self._itemsize)):
                np.add.at(self.reads, first + step, 1)
        elif region.space == "global" and region.name == "out":
            self._lines["stores"][line] = None
        elif region.space in ("shared", "global") and loads:
            self._lines["combines"][line] = None

    def on_shuffle(
        self, instruction: Instruction, lanes: Lanes, source_threads: Value, value: Value
    ) -> None:
        self._lines["combines"][instruction.place.line] = None
