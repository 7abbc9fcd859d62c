"""A student's kernel, set up to be launched as the exercise says."""

from dataclasses import replace

from reducelab.classroom.pack import Exercise
from reducelab.compiler.cpp.source import Source, source_from_text
from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import find_dtype
from reducelab.formula.ops import Op, find_op
from reducelab.harness.configure import configure
from reducelab.harness.kernels import KernelFile
from reducelab.harness.program import Program, holds
from reducelab.harness.settings import DEFAULT_BLOCK, DEFAULT_OP, Settings

_COUNT_TYPES = ("i32", "u32", "i64", "u64")


def exercise_op(exercise: Exercise) -> Op:
    launch = exercise.launch
    op = find_op(launch.op or DEFAULT_OP, find_dtype(exercise.dtype)).plain()
    one_answer = launch.grid == 1 or launch.output == "total" or exercise.rows_per_block
    if not op.scalar and (exercise.accumulator or not one_answer):
        raise ReducelabError(
            f"{exercise.stem}: {op.name} leaves a struct, so its launch needs grid=1 or "
            "output=total, and it takes no accumulator"
        )
    most = op.dtype.largest_whole
    least = -most - 1 if op.dtype.signed else 0
    if not op.dtype.floating and any(low < least or high > most for low, high in exercise.values):
        raise ReducelabError(f"{exercise.stem}: {op.dtype.name} cannot hold all of its `values`")
    return op.accumulating_in(find_dtype(exercise.accumulator)) if exercise.accumulator else op


def set_up(exercise: Exercise, op: Op, source: Source, headers: dict[str, str]) -> Program:
    """Raises CompileError, or ReducelabError if it is not the kernel that was asked for."""
    # Confined, because the stages' folder holds the answers.
    file = KernelFile(replace(source, launch=exercise.launch), only_headers=tuple(headers.items()))
    kernel = _choose_kernel(exercise, source)
    _check_signature(exercise, Program(file, kernel, op, DEFAULT_BLOCK).unit(), op)
    rows = exercise.rows_per_block
    return configure(file, Settings(dtype=exercise.dtype, kernel=kernel, rows_per_block=rows))


def _choose_kernel(exercise: Exercise, source: Source) -> str:
    """Students keep old attempts beside the new one, and may not name one on the launch line."""
    try:
        return source.choose_kernel(exercise.launch.kernel)
    except ReducelabError:
        name = source_from_text(exercise.starter, source.path).choose_kernel(exercise.launch.kernel)
    if any(each.name == name and not each.needs_arguments for each in source.definitions):
        return source.choose_kernel(name)
    raise ReducelabError(f"Call the kernel to be judged `{name}`, and do not make it a template.")


def _check_signature(exercise: Exercise, unit: Unit, op: Op) -> None:
    counts = ["int rows", "int columns"] if exercise.rows_per_block else ["int n"]
    parameters = compile_ptx(unit).parameters
    if not (
        [each.pointer for each in parameters] == [True, True, *[False] * len(counts)]
        and parameters[0].dtype == op.dtype.name
        and holds(parameters[1], op)
        and all(each.dtype in _COUNT_TYPES for each in parameters[2:])
    ):
        out = op.roots[0].number.cpp if op.scalar else f"<{op.accumulator.itemsize}-byte struct>"
        raise ReducelabError(
            f"{unit.kernel} must keep the starter's parameters: "
            f"(const {op.dtype.cpp}* in, {out}* out, {', '.join(counts)})"
        )
