"""A module with a grid barrier, loaded through the driver, as PyCUDA has no cooperative launch.

The classes have the names of PyCUDA's methods, so that one GpuKernel works with either.
"""

import ctypes
from collections.abc import Sequence
from contextlib import suppress

from reducelab.devices import driver
from reducelab.errors import ReducelabError

# By their numbers in cuda.h.
_SHARED_SIZE_BYTES, _MAX_DYNAMIC_SHARED_SIZE_BYTES = 1, 8


class DriverModule:
    def __init__(self, cubin: bytes) -> None:
        self.handle = ctypes.c_void_p()
        driver.call("cuModuleLoadData", ctypes.byref(self.handle), cubin)

    def __del__(self) -> None:
        with suppress(ReducelabError):  # a context that has closed took its modules with it
            if self.handle:
                driver.call("cuModuleUnload", self.handle)

    def get_function(self, name: str) -> "DriverFunction":
        return DriverFunction(self, name)

    def get_global(self, name: str) -> tuple[int, int]:
        address, nbytes = ctypes.c_uint64(), ctypes.c_size_t()
        answers = ctypes.byref(address), ctypes.byref(nbytes)
        driver.call("cuModuleGetGlobal_v2", *answers, self.handle, name.encode())
        return address.value, nbytes.value


class DriverFunction:
    def __init__(self, module: DriverModule, name: str) -> None:
        self._handle = ctypes.c_void_p()
        driver.call("cuModuleGetFunction", ctypes.byref(self._handle), module.handle, name.encode())
        self.shared_size_bytes = self._attribute(_SHARED_SIZE_BYTES)
        self.max_dynamic_shared_size_bytes = self._attribute(_MAX_DYNAMIC_SHARED_SIZE_BYTES)

    def set_attribute(self, attribute: int, value: int) -> None:
        driver.call("cuFuncSetAttribute", self._handle, int(attribute), value)

    def blocks_per_sm(self, threads: int, shared: int) -> int:
        blocks = ctypes.c_int()
        question = self._handle, threads, ctypes.c_size_t(shared)
        driver.call("cuOccupancyMaxActiveBlocksPerMultiprocessor", ctypes.byref(blocks), *question)
        return blocks.value

    def launch(self, shape: Sequence[int], arguments: Sequence[bytes], cooperative: bool) -> None:
        """`shape` is the grid, the block and the shared bytes. It goes on the default stream."""
        pointers = (ctypes.c_char_p * len(arguments))(*arguments)
        if cooperative:
            driver.call("cuLaunchCooperativeKernel", self._handle, *shape, None, pointers)
        else:
            driver.call("cuLaunchKernel", self._handle, *shape, None, pointers, None)

    def _attribute(self, attribute: int) -> int:
        value = ctypes.c_int()
        driver.call("cuFuncGetAttribute", ctypes.byref(value), attribute, self._handle)
        return value.value
