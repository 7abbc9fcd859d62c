"""Other libraries' arrays, on the host or on a card, as an address, a shape and strides."""

import sys
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from reducelab.errors import BadType, BadValue
from reducelab.formula.dtypes import DTYPES, find_dtype
from reducelab.formula.reference import Array

_MASKED = "a masked array cannot be reduced: fill the gaps first, as with x.filled(0)"


class View(NamedTuple):
    address: int
    """Of the element whose indices are all zero."""
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    """In bytes. None means C order."""


class OnCard(NamedTuple):
    view: View
    stream: int | None
    """Where work on it may still be queued."""
    owner: object
    """Keeps the memory alive."""


def on_card(x: Any) -> OnCard | None:
    """Where an array lies, if it is on a GPU."""
    stream = None
    if _is_tensor(x):
        if not x.is_cuda:
            return None
        # PyTorch's interface refuses a tensor that needs gradients, overlooks a negation that
        # is still to be applied, and names no stream.
        if x.requires_grad or x.is_neg():
            x = x.detach().resolve_neg()
        find_dtype(str(x.dtype).removeprefix("torch."))  # it has no words for float8 and the like
        stream = sys.modules["torch"].cuda.current_stream(x.device).cuda_stream
    interface = getattr(x, "__cuda_array_interface__", None)
    if interface is None:
        return None
    if interface.get("mask") is not None:
        raise BadType(_MASKED)
    typestr, strides = interface["typestr"], interface.get("strides")
    # The interface has no code for bfloat16, which it calls two bytes of anything.
    if typestr[1:] == "V2" and str(getattr(x, "dtype", "")).endswith("bfloat16"):
        dtype = "bf16"
    else:
        dtype = _dtype_on_card(typestr)
    shape = tuple(map(int, interface["shape"]))
    strides = None if strides is None else tuple(map(int, strides))
    view = View(int(interface["data"][0] or 0), dtype, shape, strides)
    return OnCard(view, interface.get("stream", stream) or None, x)


def on_host(x: Any) -> tuple[Array, View]:
    """The memory to upload, and the array as a view whose address is an offset into it."""
    array = as_array(x)
    dtype = find_dtype(array.dtype)
    reach = [(size - 1) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    span = sum(map(abs, reach)) // array.itemsize + 1
    if span > array.size or any(stride % array.itemsize for stride in array.strides):
        # It has gaps, so a copy is less to upload.
        packed = np.ascontiguousarray(array, dtype.numpy)
        return packed.reshape(-1), View(0, dtype.name, array.shape, None)
    backwards = tuple(k for k, each in enumerate(reach) if each < 0)
    forwards = np.flip(np.atleast_1d(array), backwards)
    # As integers, because as_strided loses a dtype that NumPy does not know, such as bfloat16.
    words = as_strided(forwards.view(f"u{array.itemsize}"), (span,), (array.itemsize,))
    memory = words.view(array.dtype).astype(dtype.numpy, copy=False)
    return memory, View(
        -sum(min(each, 0) for each in reach), dtype.name, array.shape, array.strides
    )


def as_array(x: Any) -> Array:
    if isinstance(x, np.ndarray) and np.any(getattr(x, "mask", False)):
        raise BadType(_MASKED)
    try:
        array = _from_tensor(x) if _is_tensor(x) else np.asarray(x)
    except ValueError as error:
        raise BadValue(f"this is not an array of numbers: {error}") from None
    except TypeError as error:
        raise BadType(f"NumPy cannot read this {type(x).__name__}: {error}") from None
    # NumPy takes any byte but 0 as True, and Pillow's are 255. A kernel needs them to be 1.
    if array.dtype == bool and array.view(np.uint8).max(initial=0) > 1:
        return np.asarray(array.view(np.uint8) != 0)
    return array


def _from_tensor(x: Any) -> Array:
    x, torch = x.detach().resolve_conj().resolve_neg(), sys.modules["torch"]
    if x.dtype == torch.bfloat16:  # which NumPy has only through ml_dtypes
        return np.asarray(x.view(torch.int16)).view(DTYPES["bf16"].numpy)
    return np.asarray(x)


def _is_tensor(x: object) -> bool:
    return "torch" in sys.modules and isinstance(x, sys.modules["torch"].Tensor)


@lru_cache
def _dtype_on_card(typestr: str) -> str:
    if not np.dtype(typestr).isnative:
        raise BadType(f"a GPU cannot read the byte order of {typestr!r}: swap the bytes first")
    return find_dtype(np.dtype(typestr)).name
