"""The inputs that an exercise is tried on: a few of those that `check` would use."""

from collections.abc import Iterator

import numpy as np

from reducelab.check.probes import Probe
from reducelab.classroom.pack import Exercise, Shape
from reducelab.devices.card import WARP
from reducelab.harness.case import Case
from reducelab.harness.passes import elements_per_block
from reducelab.harness.program import Program

MEASURED_LAPS = 8


def cases(exercise: Exercise, program: Program) -> Iterator[Case]:
    """Smallest first, so that a fault is shown on an input that a student can follow."""
    op, axis = program.op, _axis(exercise)
    shapes = exercise.sizes or _edges(program)
    for shape in shapes:
        yield Probe(shape, axis=axis).case(op)
        for low, high in exercise.values:
            values = np.random.default_rng(shape).integers(low, high, shape, endpoint=True)
            yield Case.of(op, values.astype(op.dtype.numpy), axis)
    if axis is None:
        (n,) = shapes[-1]
        yield Probe((n,), "opposite", n // 3).case(op)
        yield Probe((min(n, WARP + 1),), "large", 0).case(op)
        if op.name in ("min", "max", "argmin", "argmax"):
            for place in sorted({0, program.block - 1, elements_per_block(program) - 1}):
                yield Probe((n,), winner=min(place, n - 1)).case(op)


def measured_cases(exercise: Exercise, program: Program, seed: int) -> Iterator[Case]:
    """The budget holds at a ragged size too, so a technique for round sizes alone fails."""
    shape = _measured(exercise, program)
    yield Case.generate(program.op, shape, _axis(exercise), seed)
    if not (exercise.is_contest or exercise.rows_per_block) and shape[0] >= WARP:
        yield Case.generate(program.op, (shape[0] - WARP + 1,), None, seed)


def longer_cases(exercise: Exercise, program: Program) -> Iterator[Case]:
    """A fixed grid must loop for as long as there is input, not just up to the measured size."""
    if program.grid and not exercise.sizes:
        yield Probe((_measured(exercise, program)[0] + _lap(program) + 3,)).case(program.op)


def _measured(exercise: Exercise, program: Program) -> Shape:
    return exercise.measure or (MEASURED_LAPS * _lap(program),)


def _axis(exercise: Exercise) -> int | None:
    return 1 if exercise.rows_per_block else None


def _lap(program: Program) -> int:
    """The elements that one block covers, or a fixed grid in one turn of its loop."""
    return elements_per_block(program) * int(program.grid or 1)


def _edges(program: Program) -> list[Shape]:
    """Past a warp, past a block, and on each side of a lap, with every remainder by four."""
    block, lap = program.block, _lap(program)
    sizes = {1, WARP + 2, block + 1, lap - 1, 2 * lap, 4 * lap + block // 2 + 3}
    return [(n,) for n in sorted(sizes) if n]
