"""`pycuda.tools`."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from reducelab.runtime.pycuda.allocations import mem_alloc, pagelocked_empty
from reducelab.runtime.pycuda.device import Context, Device, ignored, init
from reducelab.runtime.pycuda.errors import Partial

__all__ = [
    "DeviceData",
    "DeviceMemoryPool",
    "OccupancyRecord",
    "PageLockedMemoryPool",
    "clear_context_caches",
    "context_dependent_memoize",
    "dtype_to_ctype",
    "get_or_register_dtype",
    "make_default_context",
    "mark_cuda_test",
    "register_dtype",
]

_INTEGERS = {
    1: "char",
    2: "short",
    4: "int",
    8: "long long" if np.dtype("l").itemsize < 8 else "long",
}
_C_TYPES: dict[np.dtype, str] = {
    np.dtype(bool): "bool",
    np.dtype("f4"): "float",
    np.dtype("f8"): "double",
    **{np.dtype(f"i{size}"): "signed " * (size == 1) + name for size, name in _INTEGERS.items()},
    **{np.dtype(f"u{size}"): f"unsigned {name}" for size, name in _INTEGERS.items()},
}

context_dependent_memoize = cache
clear_context_caches = ignored


def make_default_context(ctx_maker: Callable[[Device], Context] = Device.make_context) -> Context:
    return ctx_maker(Device(0))


def mark_cuda_test(test: Callable[..., None]) -> Callable[..., None]:
    """Runs a test in a context of its own."""

    @wraps(test)
    def run(*args: Any, **options: Any) -> None:
        init()
        context = make_default_context()
        try:
            test(*args, **options)
        finally:
            context.pop()

    return run


class DeviceData(Partial):
    def __init__(self, dev: Device | None = None) -> None:
        dev = dev or Device(0)
        self.max_threads, self.warp_size = dev.max_threads_per_block, dev.warp_size
        self.warps_per_mp = dev.max_threads_per_multiprocessor // dev.warp_size
        self.thread_blocks_per_mp = dev.max_blocks_per_multiprocessor
        self.registers = dev.max_registers_per_block
        self.shared_memory = dev.max_shared_memory_per_block


class OccupancyRecord:
    def __init__(self, devdata: DeviceData, threads: int, shared_mem: int = 0, registers: int = 0):
        if threads > devdata.max_threads or shared_mem > devdata.shared_memory:
            raise ValueError("too many threads, or too much shared memory")
        warps = -(-threads // devdata.warp_size)
        limits = {"device": devdata.thread_blocks_per_mp, "warps": devdata.warps_per_mp // warps}
        if registers:
            limits["regs"] = devdata.registers // (registers * warps * devdata.warp_size)
        if shared_mem:
            limits["smem"] = devdata.shared_memory // shared_mem
        self.limited_by, self.tb_per_mp = min(limits.items(), key=lambda each: each[1])
        self.warps_per_mp = self.tb_per_mp * warps
        self.occupancy = self.warps_per_mp / devdata.warps_per_mp


def dtype_to_ctype(dtype: DTypeLike) -> str:
    if np.dtype(dtype) not in _C_TYPES:
        raise ValueError(f"unable to map dtype '{np.dtype(dtype)}'")
    return _C_TYPES[np.dtype(dtype)]


def register_dtype(dtype: DTypeLike, c_names: Any) -> None:
    _C_TYPES.setdefault(np.dtype(dtype), c_names if isinstance(c_names, str) else c_names[0])


def get_or_register_dtype(c_names: Any, dtype: DTypeLike) -> np.dtype:
    register_dtype(dtype, c_names)
    return np.dtype(dtype)


class DeviceMemoryPool(Partial):
    """It holds nothing back, so that a use after free is still seen."""

    allocate = staticmethod(mem_alloc)
    free_held = stop_holding = staticmethod(ignored)


class PageLockedMemoryPool(DeviceMemoryPool):
    allocate = staticmethod(pagelocked_empty)  # type: ignore[assignment]
