"""Watch a launch, to learn which elements it reads and where a marked value gets to."""

from collections import defaultdict

import numpy as np

from reducelab.formula.reference import Array
from reducelab.sim.events import Access, Observer, Path
from reducelab.sim.lanes import Lanes, Value
from reducelab.sim.ptx.dataflow import ATOMICS, LOADS
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.region import expand

SHUFFLE = ""


class Witness(Observer):
    def __init__(self, data: Array) -> None:
        self.reads = np.zeros(data.size, np.int64)
        """How often each element of the input was loaded."""
        self.lines: dict[str, dict[int, None]] = defaultdict(dict)
        """Those that touched "in" and "out", and for other memory its "atomics" and "variables"."""
        self._itemsize = data.itemsize

    def takes_turns_together(self, path: Path) -> bool:
        return True

    def on_access(self, access: Access, values: list[Value]) -> None:
        region, instruction = access.region, access.instruction
        if region.space != "global":
            return
        other = "atomics" if instruction.name in ATOMICS else "variables"
        name = region.name if region.name in ("in", "out") else other
        self.lines[name][instruction.place.line] = None
        if name == "in" and instruction.name not in ("st", "red"):
            first = access.lanes.flatten(expand(access.at)).astype(np.int64) // self._itemsize
            for step in range(max(1, access.size // self._itemsize)):
                np.add.at(self.reads, first + step, 1)


class Trail(Observer):
    """Follows a value that only one element has, through memory and shuffles."""

    def __init__(self, value: float) -> None:
        self._forms = [np.array(value, kind) for kind in ("f2", "f4", "f8", "i2", "i4", "i8", "i1")]
        self._last = 0
        self._waits_in: str | None = None
        self._later: dict[int, str] = {}
        """The lines that read anything since it was last seen, and what they read."""

    def lost_at(self) -> tuple[int, ...]:
        """The lines that should have taken it further, likeliest first."""
        if self._waits_in is not None:
            return (
                *(line for line, name in self._later.items() if name == self._waits_in),
                self._last,
            )
        return (self._last, *self._later)

    def on_access(self, access: Access, values: list[Value]) -> None:
        instruction, name = access.instruction, access.region.name
        if access.region.space in ("param", "const"):
            return
        if any(self._shows(access.lanes, value) for value in values):
            self._saw(instruction, None if instruction.name in LOADS else name)
        elif instruction.name in LOADS or name == "out":
            self._later.setdefault(instruction.place.line, name)

    def on_shuffle(
        self, instruction: Instruction, lanes: Lanes, source_threads: Value, value: Value
    ) -> None:
        if self._shows(lanes, value):
            self._saw(instruction, None)
        else:
            self._later.setdefault(instruction.place.line, SHUFFLE)

    def _saw(self, instruction: Instruction, stored_in: str | None) -> None:
        self._last, self._waits_in, self._later = instruction.place.line, stored_in, {}

    def _shows(self, lanes: Lanes, value: Value) -> bool:
        if not isinstance(value, np.ndarray | np.generic):
            return False
        kind = f"u{value.itemsize}"
        wanted = [form.view(kind) for form in self._forms if form.itemsize == value.itemsize]
        return bool(np.isin(lanes.flatten(value.view(kind)), wanted).any())
