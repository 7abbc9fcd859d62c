"""Launch one program again and again on the simulator, each time on a fresh card."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reducelab.devices.card import Card
from reducelab.devices.protocol import Buffer
from reducelab.devices.simulated import SimulatedDevice
from reducelab.findings import Finding
from reducelab.formula.reference import Array
from reducelab.harness.case import Attempt, Case, attempting
from reducelab.harness.program import Program
from reducelab.sim.observers.events import Observer
from reducelab.sim.region import slot_of
from reducelab.sim.schedule import Schedule

LEFTOVERS = 0xA5


@dataclass(frozen=True)
class Run:
    case: Case
    attempt: Attempt
    partials: Array
    """What the first pass left in `out`."""

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.attempt.findings

    @property
    def work(self) -> int:
        return sum(outcome.work for outcome in self.attempt.outcomes)

    def untouched(self, leftovers: int = LEFTOVERS) -> Array:
        """For each partial, whether it still looks as it did before the launch."""
        raw = self.partials.view(np.uint8).reshape(len(self.partials), -1)
        return np.asarray((raw == leftovers).all(axis=1))


class _UsedDevice(SimulatedDevice):
    """Fresh memory holds leftovers, as a card's may. Zeros would pass for a sum of nothing."""

    leftovers = LEFTOVERS

    def allocate(self, nbytes: int, name: str) -> Buffer:
        buffer = super().allocate(nbytes, name)
        self.memory.allocations[slot_of(buffer.address)].data[:] = self.leftovers
        return buffer


@dataclass
class Bench:
    program: Program
    card: Card
    work_limit: int
    launches: int = 0
    work: int = 0

    def run(
        self,
        case: Case,
        *,
        shuffled: bool = False,
        observers: Sequence[Observer] = (),
        leftovers: int = LEFTOVERS,
    ) -> Run:
        device = _UsedDevice(
            self.card,
            count=False,
            observers=observers,
            schedule=Schedule("shuffled", case.data.size) if shuffled else None,
            work_limit=self.work_limit,
        )
        device.leftovers = leftovers
        with attempting(self.program, case, device) as done:
            accumulator = done.plan.program.op.accumulator
            nbytes = done.plan.steps[0].outputs * accumulator.itemsize
            out = Buffer(done.launches[0].arguments[1].item(), nbytes)
            run = Run(case, done, device.download(out, np.uint8).view(accumulator))
        self.launches += 1
        self.work += run.work
        return run
