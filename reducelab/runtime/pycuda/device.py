"""`pycuda.driver`: the device and its contexts."""

from enum import IntEnum
from typing import Any

from reducelab.runtime.attributes import NUMBERS, attributes
from reducelab.runtime.pycuda.errors import LogicError, NotSimulated, Partial
from reducelab.runtime.pycuda.session import session

__all__ = [
    "Context",
    "Device",
    "ctx_flags",
    "device_attribute",
    "func_cache",
    "get_driver_version",
    "get_version",
    "init",
    "limit",
    "mem_get_info",
    "shared_config",
    "start_profiler",
    "stop_profiler",
]


class Named(IntEnum):
    """PyCUDA's enumerations print as their bare names."""

    def __str__(self) -> str:
        return self.name

    def __format__(self, specification: str) -> str:
        return format(self.name, specification)


def enumeration(name: str, **members: int) -> Any:
    return Named(name, members)  # type: ignore[call-arg, arg-type]


device_attribute = enumeration(
    "device_attribute",
    **NUMBERS,
    SHARED_MEMORY_PER_BLOCK=NUMBERS["MAX_SHARED_MEMORY_PER_BLOCK"],
    REGISTERS_PER_BLOCK=NUMBERS["MAX_REGISTERS_PER_BLOCK"],
)
ctx_flags = enumeration(
    "ctx_flags", SCHED_AUTO=0, SCHED_SPIN=1, SCHED_YIELD=2, SCHED_BLOCKING_SYNC=4, MAP_HOST=8
)
func_cache = enumeration("func_cache", PREFER_NONE=0, PREFER_SHARED=1, PREFER_L1=2, PREFER_EQUAL=3)
limit = enumeration("limit", STACK_SIZE=0, PRINTF_FIFO_SIZE=1, MALLOC_HEAP_SIZE=2)
shared_config = enumeration(
    "shared_config", DEFAULT_BANK_SIZE=0, FOUR_BYTE_BANK_SIZE=1, EIGHT_BYTE_BANK_SIZE=2
)


def init(flags: int = 0) -> None:
    session().initialised = True


def get_version() -> tuple[int, int, int]:
    return 13, 0, 0


def get_driver_version() -> int:
    return 13000


def mem_get_info() -> tuple[int, int]:
    with session().calling("cuMemGetInfo") as context:
        return context.memory.capacity - context.memory.used, context.memory.capacity


def ignored(*arguments: object) -> None:
    """A hint, which changes no result."""


start_profiler = stop_profiler = ignored


class Device:
    def __init__(self, number: int) -> None:
        if not 0 <= number < self.count():
            raise LogicError("cuDeviceGet failed: invalid device ordinal")
        self._card = session().context.card

    @staticmethod
    def count() -> int:
        if not session().initialised:
            raise LogicError("cuDeviceGetCount failed: initialization error")
        return 1

    def name(self) -> str:
        return f"{self._card.name} (simulated)"

    def pci_bus_id(self) -> str:
        return "0000:00:00.0"

    def compute_capability(self) -> tuple[int, int]:
        return self._card.capability

    def total_memory(self) -> int:
        return session().context.memory.capacity

    def get_attribute(self, attribute: int) -> int:
        return self.get_attributes()[attribute]

    def get_attributes(self) -> dict[int, int]:
        return {device_attribute[name]: value for name, value in attributes(self._card).items()}

    def make_context(self, flags: int = 0) -> "Context":
        context = Context()
        context.push()
        return context

    def retain_primary_context(self) -> "Context":
        return Context()

    def __getattr__(self, name: str) -> int:
        if name.upper() not in device_attribute.__members__:
            raise NotSimulated(f"Device.{name}")
        return self.get_attribute(device_attribute[name.upper()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device)

    def __hash__(self) -> int:
        return 0


class Context(Partial):
    def push(self) -> None:
        session().stack.append(self)

    @staticmethod
    def pop() -> None:
        if not session().stack:
            raise LogicError("context::pop failed: invalid device context")
        session().stack.pop()

    def detach(self) -> None:
        if self.get_current() is self:
            self.pop()

    @staticmethod
    def get_current() -> object:
        return session().stack[-1] if session().stack else None

    @staticmethod
    def get_api_version() -> int:
        return 3020  # the driver's API has not changed its number since CUDA 3.2

    @staticmethod
    def get_device() -> Device:
        return Device(0)

    @staticmethod
    def synchronize() -> None:
        with session().calling("cuCtxSynchronize") as context:
            context.clock.synchronize()

    set_limit = set_cache_config = set_shared_config = staticmethod(ignored)
