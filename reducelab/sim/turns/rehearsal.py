"""Run a turn's instructions with no effect: nothing is written, and no observer is told."""

import copy
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from reducelab.sim.batch import Batch
from reducelab.sim.events import Access, Observer
from reducelab.sim.faults import Faults
from reducelab.sim.frame import Frame
from reducelab.sim.lanes import Lanes, Value, assemble
from reducelab.sim.operands import elements
from reducelab.sim.ptx.syntax import Register
from reducelab.sim.region import Region
from reducelab.sim.split import UNSIGNED, narrow, plain
from reducelab.sim.turns.body import ALWAYS, Node
from reducelab.sim.undefined import Origins

_WORK_OF_A_NODE = 4
_LANES_IN_A_UNIT_OF_WORK = 1024


class Abandoned(Exception):
    """Something happens in these turns that only running them one by one gets right."""


class Made(NamedTuple):
    access: Access
    values: list[Value]


class _NoFaults(Faults):
    def report(self, *arguments: Any, **details: Any) -> NoReturn:
        raise Abandoned


class Rehearsal(Batch, Observer):
    """Stands in for the batch, and listens to itself."""

    def __init__(
        self,
        batch: Batch,
        lanes: Lanes,
        values: dict[str, Value],
        view: Callable[[Region], Region] | None = None,
    ) -> None:
        """`view` shows a block's own memory to these lanes. Without it, they may not touch any."""
        self._real, self._view = batch, view
        self.launch, self.threads, self.lanes = batch.launch, batch.threads, lanes
        self.blocks = np.broadcast_to(0, lanes.columns.index[-1] + 1)
        self.faults, self.observers, self.origins = _NoFaults(), [self], Origins()
        self._constants = {}
        self.values = values | {ALWAYS: np.True_}
        self.made: dict[Node, Made] = {}
        self._node: Node

    def run(self, nodes: Iterable[Node]) -> None:
        """Those of the nodes that have not run yet."""
        values = self.values
        self.rerun(
            node
            for node in nodes
            if not (node.writes and next(iter(node.writes.values())) in values)
        )

    def rerun(self, nodes: Iterable[Node]) -> None:
        values, whole = self.values, self.lanes
        for node in nodes:
            self._node, lanes = node, whole.where(values[node.when])
            self.launch.work += _WORK_OF_A_NODE + whole.area // _LANES_IN_A_UNIT_OF_WORK
            if not lanes:
                values.update(zip(node.writes.values(), _zeros(node), strict=True))
                continue
            frame = Frame(self, lanes, {}, set())
            for register, name in node.reads.items():
                value = values[name]
                frame[register] = value if lanes is whole else narrow(value, whole, lanes)
            node.step(frame)
            if frame.tainted:
                raise Abandoned
            for register, name in node.writes.items():
                value = frame[register]
                values[name] = (
                    value if lanes is whole else assemble(whole, [(lanes, plain(value))], 0)
                )

    def region(self, slot: int) -> Region | None:
        found = self._real.region(slot)
        if found and slot not in self.launch.memory.allocations:
            found = self._view and self._view(found)
        if not found:
            raise Abandoned
        if not self._node.writes:
            found = copy.copy(found)
            vars(found).update(store=lambda *_: None)
        return found

    def on_access(self, access: Access, values: list[Value]) -> None:
        if self._node in self.made:  # its lanes went to different arrays
            raise Abandoned
        self.made[self._node] = Made(access, values)

    def on_speculation(self, access: Access, values: list[Value], wanted: Value) -> None:
        if access.region.watched:
            raise Abandoned
        self.on_access(access, values)


def _zeros(node: Node) -> list[Value]:
    """What a load gives if no lane makes it."""
    assert node.instruction
    results = elements(node.instruction.operands[0]) if node.writes else ()
    return [UNSIGNED[r.bits // 8].type(0) for r in results if isinstance(r, Register)]
