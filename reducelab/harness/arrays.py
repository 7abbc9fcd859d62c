"""The inputs of a kernel that is more than an op: made, and laid out as its pointers expect."""

import math
from collections.abc import Mapping

import numpy as np

from reducelab.formula.dtypes import DTYPES, Array
from reducelab.formula.evaluation import expect
from reducelab.formula.reference import Expected
from reducelab.formula.samples import Sample, Style, sample
from reducelab.harness.first_pass import length_of
from reducelab.harness.geometry import require_launchable, work_out
from reducelab.harness.host_memory import require_memory
from reducelab.harness.program import Program
from reducelab.harness.signature import Slot

SHARED_OUT = 2**18
"""A longer input to one sum is taken to be shared among the blocks."""
PATTERN = 4_099


def make_inputs(
    program: Program, sizes: Mapping[str, int], style: Style, seed: int
) -> Sample | None:
    geometry = work_out(program, sizes)
    require_launchable(program, geometry)
    if tree := program.tree:
        works_in, depth = program.works_in, _depth(program, sizes)
        scalars = geometry.names
        return sample(tree, sizes, style, seed, scalars=scalars, works_in=works_in, depth=depth)
    random, arrays = np.random.default_rng(seed), {}
    for name, slot, _ in program.signature.inputs:
        length = length_of(program, slot, sizes, geometry)
        require_memory(length, slot.numpy.itemsize)
        arrays[name] = np.resize(_harmless(slot, min(sizes.values()), random), length)
    return Sample(arrays, ())


def work_out_answers(
    program: Program, arrays: Mapping[str, Array], sizes: Mapping[str, int]
) -> tuple[Expected, ...]:
    if not program.tree:
        return ()
    return expect(program.tree, arrays, works_in=program.works_in, depth=_depth(program, sizes))


def _depth(program: Program, sizes: Mapping[str, int]) -> int | None:
    """The most additions between an element and its sum. None is as many as its row is long."""
    assert program.tree
    shape, depth = program.signature.shape(sizes), None
    nodes = (*program.tree.reductions, *(each.node for each in program.tree.outputs))
    if math.prod(shape) > SHARED_OUT and not any(each.shape for each in nodes):
        geometry = work_out(program, sizes)
        depth = math.prod(shape) // max(geometry.blocks, 1) + geometry.threads + geometry.blocks
    if program.works_in and not program.adds_narrow:  # sums in floats, of values kept in halves
        return 2 + int((depth or max(shape)) * DTYPES["f32"].roundoff / program.works_in.roundoff)
    return depth


def packed(program: Program, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """For each pointer to an input, its flat array."""
    flat: dict[str, Array] = {}
    for name, slot, field in program.signature.inputs:
        values = arrays[name].reshape(-1)
        if field:
            flat.setdefault(slot.name, np.zeros(values.size, slot.numpy))[field] = values
        else:
            flat[slot.name] = values
    return flat


def _harmless(slot: Slot, smallest_size: int, random: np.random.Generator) -> Array:
    """Values that would suit a log, an index, or a flag that starts at 0."""
    number = slot.number
    if number and number.floating:
        return (random.integers(1, 64, PATTERN) / 64).astype(number.numpy)
    if number and not slot.written:
        return random.integers(max(1, min(smallest_size, 4)), size=PATTERN).astype(number.numpy)
    return np.zeros(1, slot.numpy)
