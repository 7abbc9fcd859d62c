"""Launch one program again and again on the simulator, each time on a fresh card."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from reducelab.devices.card import Card
from reducelab.devices.protocol import Buffer
from reducelab.devices.simulated import SimulatedDevice
from reducelab.formula.reference import Array
from reducelab.harness.case import Attempt, Case, attempt, attempting
from reducelab.harness.program import Program
from reducelab.sim.events import Observer
from reducelab.sim.region import slot_of
from reducelab.sim.schedule import Schedule

LEFTOVERS = 0xA5


class _UsedDevice(SimulatedDevice):
    """Fresh memory holds leftovers, as a card's may. Zeros would pass for a sum of nothing."""

    leftovers = LEFTOVERS

    def allocate(self, nbytes: int, name: str) -> Buffer:
        buffer = super().allocate(nbytes, name)
        self.memory.allocations[slot_of(buffer.address)].data[:] = self.leftovers
        return buffer


@dataclass
class Launcher:
    program: Program
    card: Card
    work_limit: int
    launches: int = 0
    work: int = 0
    untouched: dict[str, Array] = field(default_factory=dict)
    """For each slot of each result of the latest attempt, whether it still holds the leftovers."""

    def attempt(
        self,
        case: Case,
        *,
        order: Schedule | None = None,
        after: Case | None = None,
        observers: Sequence[Observer] = (),
        leftovers: int = LEFTOVERS,
    ) -> Attempt:
        """`after` is launched first, on the same card."""
        device = _UsedDevice(self.card, count=False, schedule=order, work_limit=self.work_limit)
        device.leftovers = leftovers
        if after:
            self._count(attempt(self.program, after, device, finish_on_host=True))
        device.observers = observers
        with attempting(self.program, case, device, finish_on_host=True) as done:
            results = {each.slot.name for each in self.program.signature.results}
            self.untouched = {
                out.name: _untouched(done.passes.download(out), leftovers)
                for out in done.plan.passes[0].outputs
                if out.name in results and out.name not in done.plan.inputs
            }
        self._count(done)
        return done

    def _count(self, done: Attempt) -> None:
        self.launches += 1
        self.work += done.work


def _untouched(array: Array, leftovers: int) -> Array:
    return np.asarray((array.view(np.uint8).reshape(len(array), -1) == leftovers).all(axis=1))
