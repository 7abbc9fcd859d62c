"""The shape of a run's input."""

import math

from reducelab.errors import ReducelabError
from reducelab.formula.reference import Array
from reducelab.harness.geometry import fitted
from reducelab.harness.program import Program, require_whole
from reducelab.harness.settings import DEFAULT_N, Settings
from reducelab.harness.signature import Shape as Shape
from reducelab.harness.sizes import LARGEST_SIZE

MOST_AXES = 32
COLUMNS = 1024
OTHER_SIZE = 8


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


def shape_for(program: Program, given: Shape, *, exactly: bool = True) -> Shape:
    """A size for each of the program's axes, from a shape or from a number of elements.

    Unless `exactly`, it is moved to the nearest that the kernel is meant for.
    """
    signature, tree = program.signature, program.tree
    axes = signature.axes
    main = len(tree.main_shape) if tree else len(axes)
    if program.takes_axes or (program.whole_array and len(given) > 1):
        return given
    if len(given) == 1 < main:
        given, exactly = _split(program, given[0], main), False
    if len(given) not in (main, len(axes)):
        names = ",".join(map(str, axes[:main]))
        raise ReducelabError(
            f"{program.kernel} has the shape {names}: give {main} sizes, not {len(given)}"
        )
    shape = (*given, *[OTHER_SIZE] * (len(axes) - len(given)))
    fitting = fitted(program, shape, rounding=not exactly)
    if exactly and fitting[: len(given)] != given:
        wanted = ",".join(map(str, fitting[:main]))
        raise ReducelabError(
            f"{program.file.name}: {program.kernel} can take only the size {wanted}"
        )
    # One multiple_of for a matrix may well be meant for the length of its rows alone.
    lenient = len(program.line.multiple_of or ()) == 1
    for axis, (size, multiple) in enumerate(zip(fitting, signature.multiples, strict=True)):
        if size % multiple and signature.is_free(axis) and not (lenient and axis < main - 1):
            raise ReducelabError(
                f"{program.file.name}: {program.kernel} is meant for {axes[axis]} that is a "
                f"multiple of {multiple:,}, which {size:,} is not"
            )
    return fitting


def _split(program: Program, n: int, rank: int) -> Shape:
    """About n elements, in rows of up to 1,024."""
    signature = program.signature
    shape = list(fitted(program, (1,) * len(signature.axes), rounding=False)[:rank])
    free = [axis for axis in range(rank) if signature.is_free(axis)]
    if len(set(signature.axes)) == 1 and free:  # a square
        return (max(1, round(n ** (1 / rank))),) * rank
    for axis in reversed(free):
        left = max(1, n // math.prod(shape))
        shape[axis] = left if axis == free[0] else min(left, COLUMNS if axis == free[-1] else 64)
    return tuple(shape)
