"""The element types, under their names in reducelab, NumPy and C++."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reducelab.errors import BadType

Array = NDArray[Any]


@dataclass(frozen=True)
class DType:
    name: str
    numpy_name: str
    cpp: str
    digits: int
    """Every whole number of this many bits fits exactly."""

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name == "bf16":
            import_module("ml_dtypes")  # it teaches NumPy the name
        return np.dtype(self.numpy_name)

    @property
    def itemsize(self) -> int:
        return self.numpy.itemsize

    @cached_property
    def floating(self) -> bool:
        return "float" in self.numpy_name

    @property
    def signed(self) -> bool:
        return self.floating or self.name.startswith("i")

    @property
    def largest_whole(self) -> int:
        """The end of the run of whole numbers that it holds."""
        return (1 << self.digits) - (not self.floating)

    @property
    def roundoff(self) -> float:
        """The largest relative error of one operation."""
        return 2.0**-self.digits if self.floating else 0.0

    @property
    def float_limits(self) -> "np.finfo[Any]":
        """bf16 has the range of f32."""
        return np.finfo(np.float32 if self.name == "bf16" else self.numpy)

    @property
    def limits(self) -> tuple[float, float]:
        if self.floating:
            return -np.inf, np.inf
        return (-self.largest_whole - 1 if self.signed else 0), self.largest_whole


DTYPES = {
    dtype.name: dtype
    for dtype in (
        DType("f64", "float64", "double", 53),
        DType("f32", "float32", "float", 24),
        DType("f16", "float16", "__half", 11),
        DType("bf16", "bfloat16", "__nv_bfloat16", 8),
        DType("i64", "int64", "long long", 63),
        DType("i32", "int32", "int", 31),
        DType("i16", "int16", "short", 15),
        DType("i8", "int8", "signed char", 7),
        DType("u64", "uint64", "unsigned long long", 64),
        DType("u32", "uint32", "unsigned", 32),
        DType("u16", "uint16", "unsigned short", 16),
        DType("u8", "uint8", "unsigned char", 8),
        DType("bool", "bool", "bool", 1),
    )
}

# "float" and "int" are missing on purpose: C and NumPy disagree about their widths.
_SPELLINGS = {
    "double": "f64",
    "single": "f32",
    "half": "f16",
    "boolean": "bool",
    **{f"{prefix}{bits}": f"i{bits}" for prefix in ("s", "si") for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    **{dtype.numpy_name: dtype.name for dtype in DTYPES.values()},
}


def find_dtype(spelling: "str | np.dtype[Any] | type[np.generic] | DType") -> DType:
    """In a name, the number counts bits: i8 is one byte, as in benchgc and unlike NumPy's code."""
    if isinstance(spelling, DType):
        return spelling
    name = spelling.strip().lower() if isinstance(spelling, str) else np.dtype(spelling).name
    if dtype := DTYPES.get(_SPELLINGS.get(name, name)):
        return dtype
    raise BadType(f"cannot reduce the dtype {name!r}: choose from {', '.join(DTYPES)}")
