"""`pycuda.gpuarray.vec`: dtypes for CUDA's vector types, such as `vec.float4`."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from reducelab.runtime.pycuda.tools import get_or_register_dtype

__all__ = ["vec"]

_SIGNED = {"char": "i1", "short": "i2", "int": "i4", "long": "long", "longlong": "i8"}
_UNSIGNED = {"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "ulong", "ulonglong": "u8"}


def _make(dtype: np.dtype, *values: float) -> np.ndarray:
    return np.array(values, dtype)


vec = SimpleNamespace()
for _element, _code in (_SIGNED | _UNSIGNED | {"float": "f4", "double": "f8"}).items():
    for _count in range(1, 5):
        _name = f"{_element}{_count}"
        _dtype = get_or_register_dtype(_name, [(axis, _code) for axis in "xyzw"[:_count]])
        vars(vec).update({_name: _dtype, f"make_{_name}": partial(_make, _dtype)})
