"""What the harness needs of a device. The GPU and the simulator both provide it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from reducelab.compiler.unit import Unit
from reducelab.devices.card import Card
from reducelab.sim.outcome import Outcome

Progress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""


@dataclass(frozen=True)
class Buffer:
    address: int
    nbytes: int

    @property
    def pointer(self) -> np.uint64:
        """The buffer as a kernel's argument."""
        return np.uint64(self.address)


@dataclass(frozen=True)
class Launch:
    """One pass. The device compiles `unit` the first time that it sees it."""

    unit: Unit
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    arguments: tuple[np.generic, ...]
    """NumPy scalars of exactly the parameters' types; a struct is a `np.void`."""
    shared: int = 0
    """Bytes of dynamic shared memory."""
    presets: tuple[tuple[Buffer, bytes], ...] = ()
    """Written before every launch: the identity, for a kernel that adds into its output."""
    cooperative: bool | None = None
    """Whether all its blocks must be resident at once; by default, if it has a grid barrier."""


@dataclass(frozen=True)
class Timing:
    total_us: float
    passes_us: tuple[float, ...]
    spread_us: float | None = None
    """The interquartile range of the measured totals. A model has none."""
    waited: bool = False
    """The work waited for the card, so the host's delays are in the time too."""


class Device(Protocol):
    kind: Literal["gpu", "sim"]
    timing: Literal["measured", "modelled"]
    card: Card
    why: str
    """Why this device was chosen, as a short clause for the user."""

    def allocate(self, nbytes: int, name: str) -> Buffer:
        """Memory that nothing has written. Findings call it `name`."""

    def upload(self, array: NDArray[Any], name: str) -> Buffer:
        """A contiguous array, on the device. No kernel can change the caller's copy."""

    def download(self, buffer: Buffer, dtype: DTypeLike) -> NDArray[Any]: ...

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Copy an array to the start of a buffer."""

    def variable(self, unit: Unit, name: str) -> Buffer:
        """A `__device__` or `__constant__` variable. It keeps its value between launches."""

    def is_cooperative(self, unit: Unit) -> bool:
        """Whether the kernel has a grid barrier, so that its grid must fit on the card."""

    def resident(self, launch: Launch) -> int:
        """How many of this launch's blocks the card holds at once."""

    def free(self, buffer: Buffer) -> None: ...

    def run(self, launches: Sequence[Launch], progress: Progress | None = None) -> list[Outcome]:
        """Run each launch once, in order, and wait. A GPU's outcomes are empty."""

    def time(self, launches: Sequence[Launch], outcomes: Sequence[Outcome]) -> Timing:
        """How long launches take that `run` has just run with these outcomes."""
