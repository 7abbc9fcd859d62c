"""What `bench` needs of a library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from reducelab.bench.jobs import Job

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice


@dataclass(frozen=True)
class DeviceArray:
    """The input, which every library reads in place."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    others: tuple["DeviceArray", ...] = ()
    """A formula's other inputs, in the order that it names them. They follow it in memory."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        data = (self.address, False)
        return {"version": 3, "data": data, "shape": self.shape, "typestr": self.dtype.str}


@dataclass(frozen=True)
class Calls:
    queue: Callable[[], object]
    """Queues the kernels on the default stream, and leaves the answers on the card."""
    whole: Callable[[], Sequence[Any]]
    """The call that a program would make, through to each op's answer on the host."""


class Library(ABC):
    """Made and used while the device's context is current. Making it may raise anything."""

    name: str
    version: str

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        """What it puts on `closing` is released when the benchmark ends."""
        self.device = device

    @abstractmethod
    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls | None:
        """Its usual calls for the job, or None if it has none. `closing` ends with the job."""

    def best_forms(self, job: Job, x: DeviceArray, closing: ExitStack) -> dict[str, Calls]:
        """By name, what an expert might write in place of the usual calls."""
        return {}
