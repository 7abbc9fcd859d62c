"""The simulator as a device: it runs the compiler's PTX, and the model says how long that took."""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.devices.model.estimate import Estimate, estimate
from reducelab.devices.protocol import Buffer, Launch, Progress, Timing
from reducelab.sim.kernel import Kernel
from reducelab.sim.memory import Memory
from reducelab.sim.outcome import Outcome


class SimulatedDevice:
    """The options are those of `Kernel.launch`, and may be changed between runs."""

    kind: Literal["gpu", "sim"] = "sim"
    timing: Literal["measured", "modelled"] = "modelled"

    def __init__(
        self,
        card: Card,
        why: str = "",
        *,
        count: bool = True,
        observers: Sequence[Any] = (),
        order_seed: int | None = None,
        work_limit: int | None = None,
    ) -> None:
        self.card = card
        self.why = why
        self.count = count
        self.observers = observers
        self.order_seed = order_seed
        self.work_limit = work_limit
        self.memory = Memory()
        self._kernels: dict[Unit, Kernel] = {}

    def allocate(self, nbytes: int, name: str) -> Buffer:
        return Buffer(self.memory.allocate(nbytes, name), nbytes)

    def upload(self, array: NDArray[Any], name: str) -> Buffer:
        return Buffer(self.memory.adopt(np.ascontiguousarray(array), name), array.nbytes)

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]:
        return self.memory.read(buffer.address, buffer.nbytes).view(dtype).copy()

    def free(self, buffer: Buffer) -> None:
        self.memory.free(buffer.address)

    def reset(self) -> None:
        """Forget what launches have left in `__device__` variables."""
        while self._kernels:
            self._kernels.popitem()[1].close()

    def run(self, launches: Sequence[Launch], progress: Progress | None = None) -> list[Outcome]:
        """After a launch that a fault stopped, the rest are not run and come back unfinished."""
        outcomes: list[Outcome] = []
        threads = [prod(launch.grid) * prod(launch.block) for launch in launches]
        for index, launch in enumerate(launches):
            if outcomes and not outcomes[-1].finished:
                outcomes.append(Outcome(finished=False))
            else:
                outcomes.append(self._launch(launch, _part(progress, threads, index)))
        return outcomes

    def time(self, launches: Sequence[Launch], outcomes: Sequence[Outcome]) -> Timing:
        passes = tuple(
            self.estimate(launch, outcome, later_pass=index > 0).time_us
            for index, (launch, outcome) in enumerate(zip(launches, outcomes, strict=True))
        )
        return Timing(sum(passes), passes)

    def estimate(self, launch: Launch, outcome: Outcome, *, later_pass: bool = False) -> Estimate:
        """The model's time for one launch, and what limits it."""
        shape = prod(launch.grid), prod(launch.block), launch.shared + outcome.static_shared
        return estimate(self.card, *shape, outcome.counters, later_pass=later_pass)

    def _launch(self, launch: Launch, progress: Progress | None) -> Outcome:
        if launch.unit not in self._kernels:
            ptx = compile_ptx(launch.unit)
            self._kernels[launch.unit] = Kernel(ptx.text, ptx.entry, self.memory, ptx.source)
        if launch.preset:
            buffer, contents = launch.preset
            self.memory.write(buffer.address, contents)
        return self._kernels[launch.unit].launch(
            launch.grid,
            launch.block,
            launch.arguments,
            launch.shared,
            count=self.count,
            observers=self.observers,
            order_seed=self.order_seed,
            work_limit=self.work_limit,
            progress=progress,
        )


def _part(progress: Progress | None, weights: Sequence[int], index: int) -> Progress | None:
    """Progress through one launch, reported as progress through them all."""
    if progress is None:
        return None
    before, total = sum(weights[:index]), max(sum(weights), 1)
    return lambda share: progress((before + share * weights[index]) / total)
