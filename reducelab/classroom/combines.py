"""How many combines a block makes one after another: 8 for a tree of 256, and 255 for a loop.

Counting instructions cannot tell a short tree from a few threads' unrolled loops.
"""

from collections import Counter, defaultdict

from reducelab.sim.events import Observer, Path
from reducelab.sim.lanes import Lanes
from reducelab.sim.ptx.dataflow import LOADS
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.ptx.syntax import Instruction

_COMBINES = ("add", "sub", "mul", "fma", "mad", "min", "max", "and", "or", "xor")


class Combines(Observer):
    def __init__(self) -> None:
        self._runs: Counter[BasicBlock] = Counter()
        self.load_lanes = 0
        """Global loads, once a thread. Unlike the counters, it includes those that stray."""

    def on_block(self, block: BasicBlock, lanes: Lanes) -> None:
        self._runs[block] += lanes.columns.size
        loads = sum(
            each.name in LOADS and "global" in each.modifiers for each in block.instructions
        )
        self.load_lanes += loads * lanes.count

    def takes_turns_together(self, path: Path) -> bool:
        return True

    def by_line(self) -> Counter[int]:
        """Totals over the blocks. A combine is arithmetic on two values that come from memory."""
        data = _data_registers([each for block in self._runs for each in block.instructions])
        lines: Counter[int] = Counter()
        for block, runs in self._runs.items():
            for each in block.instructions:
                if each.name in _COMBINES and len(data.intersection(each.reads)) > 1:
                    lines[each.place.line] += runs
        return lines


def _data_registers(instructions: list[Instruction]) -> set[str]:
    made_from: dict[str, list[str]] = defaultdict(list)
    found: list[str] = []
    for each in instructions:
        if each.name in LOADS and "param" not in each.modifiers:
            found += each.writes
        for name in each.reads:
            made_from[name] += each.writes
    for name in found:
        found += made_from.pop(name, ())
    return set(found)
