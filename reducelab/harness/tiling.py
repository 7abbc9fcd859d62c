"""What a launch implies about the sizes that its kernel is meant for."""

import math
from contextlib import suppress
from dataclasses import replace

from reducelab.compiler.cpp.arithmetic import names_in
from reducelab.errors import ReducelabError
from reducelab.harness.geometry import BadSize, fitted, growth, work_out
from reducelab.harness.program import LARGEST_BLOCK, Program

TYPICAL = 256


def with_tiling(program: Program) -> Program:
    signature = program.signature
    typical = fitted(program, (TYPICAL,) * len(signature.axes))
    _require_grid(program)
    if program.block_shape:
        with suppress(BadSize):
            threads = work_out(program, signature.sizes(typical)).threads
            program = replace(program, block=min(max(threads, 1), LARGEST_BLOCK))
    program = _with_vectors(program)
    flat = len(signature.axes) == 1
    if flat and isinstance(program.grid, tuple) and program.line.per_thread is None:
        step, _ = growth(program, typical, 0)
        program = replace(program, per_thread=max(1, (step or 1) // program.tile))
    return _with_whole_tiles(program, typical)


def _require_grid(program: Program) -> None:
    """Rows have no usual grid, and a guess could be blamed on the kernel."""
    tree = program.tree
    has_rows = tree and len(tree.main_shape) > 1 and any(each.node.shape for each in tree.outputs)
    if tree and has_rows and not (program.grid or program.rows_per_block):
        raise ReducelabError(
            f"{program.file.name}: say how many blocks {program.kernel} needs, as in "
            f'grid={tree.main_shape[0]} or grid="({tree.main_shape[0]} + 3) / 4"'
        )


def _with_vectors(program: Program) -> Program:
    """An array of float4 has a whole number of them in each row."""
    signature, tree = program.signature, program.tree
    if not program.checks_answer:
        return program
    shapes = {each.name: each.shape for each in tree.inputs} if tree else {}
    shapes |= {each.name or "": each.node.shape for each in tree.outputs} if tree else {}
    multiples = list(signature.multiples)
    for member in (*signature.inputs, *signature.results):
        shape, width = shapes.get(member.name, signature.axes), member.slot.parameter.width
        if shape and width > 1:
            axis = signature.axes.index(shape[-1])
            multiples[axis] = math.lcm(multiples[axis], width)
    main = signature.inputs[0].slot.parameter
    return replace(
        program,
        signature=replace(signature, multiples=tuple(multiples)),
        load_bytes=program.load_bytes or (main.itemsize if main.width > 1 else None),
    )


def _with_whole_tiles(program: Program, typical: tuple[int, ...]) -> Program:
    """A kernel that is not told a size can only be meant for those that its blocks cover."""
    signature = program.signature
    texts = [text for _, text in signature.scalars] + list(program.block_shape or ())
    told = {name for text in texts for name in names_in(text)}
    multiples, pinned, assumed = list(signature.multiples), dict(signature.pinned), []
    for axis, name in enumerate(signature.axes):
        if name in told or not signature.is_free(axis) or (program.whole_array and "n" in told):
            continue
        step, _ = growth(program, typical, axis)
        if step and step > 1 and not program.line.multiple_of:
            multiples[axis] = step
            assumed.append(f"It is not told {name}, so it was tried on multiples of {step:,}.")
        elif not step and len(signature.axes) == 1:
            blocks = work_out(program, signature.sizes(typical)).blocks
            pinned[str(name)] = str(blocks * program.tile)
            assumed.append(f"It is not told {name}, so it was tried on {blocks * program.tile:,}.")
        elif not step and program.checks_answer:
            raise ReducelabError(
                f"{program.file.name}: {program.kernel} is not told {name}: give it to a "
                f"parameter, or give its one value, as in {name}=1024"
            )
    signature = replace(signature, multiples=tuple(multiples), pinned=tuple(pinned.items()))
    return replace(program, signature=signature, assumed=(*program.assumed, *assumed))
