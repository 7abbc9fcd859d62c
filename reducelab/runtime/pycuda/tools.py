"""`pycuda.tools`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from reducelab.runtime.pycuda.allocations import mem_alloc
from reducelab.runtime.pycuda.device import Context, Device, ignored
from reducelab.runtime.pycuda.errors import Partial

__all__ = [
    "DeviceMemoryPool",
    "clear_context_caches",
    "context_dependent_memoize",
    "dtype_to_ctype",
    "get_or_register_dtype",
    "make_default_context",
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
