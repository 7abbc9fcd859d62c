"""The shape of a run's input."""

import math

from reducelab.errors import ReducelabError
from reducelab.formula.reference import Array
from reducelab.harness.program import require_whole
from reducelab.harness.settings import DEFAULT_N, Settings
from reducelab.harness.sizes import LARGEST_SIZE

Shape = tuple[int, ...]
MOST_AXES = 32


def shape_of(settings: Settings, data: Array | None) -> Shape:
    """From --shape, the input or --n, which must agree where more than one is given."""
    if settings.shape is not None:
        shape = tuple(settings.shape)
    elif data is not None:
        shape = data.shape
    else:
        shape = (DEFAULT_N if settings.n is None else settings.n,)
    for size in shape:
        require_whole("a size", size, 0, LARGEST_SIZE)
    if len(shape) > MOST_AXES or math.prod(filter(None, shape)) > LARGEST_SIZE:
        raise ReducelabError(f"the shape is too large: the limits are {MOST_AXES} axes and 2^48")
    n = math.prod(shape)
    if data is not None and data.size != n:
        raise ReducelabError(f"the input has {data.size} elements, but the shape {shape} has {n}")
    if settings.n not in (None, n):
        source = "input" if settings.shape is None else "shape"
        raise ReducelabError(f"n is {settings.n}, but the {source} has {n} elements: leave --n out")
    return shape
