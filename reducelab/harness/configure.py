"""From a file and flags to a program. What the kernel can do is asked of the compiler."""

from dataclasses import replace

from reducelab.compiler.cpp.launch_line import READERS, UNKNOWN, LaunchLine
from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import find_dtype
from reducelab.formula.ops import find_op
from reducelab.harness.binding import Binder
from reducelab.harness.kernels import KernelFile, stage_for_axes
from reducelab.harness.matrix import count_rows_per_block
from reducelab.harness.program import (
    LARGEST_BLOCK,
    LARGEST_GRID,
    LARGEST_SHARED,
    MOST_PACKETS,
    Program,
    require_whole,
)
from reducelab.harness.settings import DEFAULT_BLOCK, DEFAULT_DTYPE, DEFAULT_OP, Settings
from reducelab.harness.signature import slots_of
from reducelab.harness.tasks import needs_a_tuple, with_formula, with_no_formula, with_op
from reducelab.harness.tiling import with_tiling
from reducelab.harness.variables import variable_slots
from reducelab.sim.ptx.pointers import pointer_uses

_TEXT_FLAGS = ("computes", "block", "grid", "shared", "multiple_of")
_OTHER_FLAGS = ("per_thread", "rows_per_block", "output")


def configure(file: KernelFile, settings: Settings) -> Program:
    """The file is compiled to read its signature, so this may raise CompileError."""
    kernel = file.source.choose_kernel(settings.kernel or (file.launch or LaunchLine()).kernel)
    line = _with_flags(file.launch or file.source.launch_for(kernel) or LaunchLine(), settings)
    dtype = find_dtype(DEFAULT_DTYPE if settings.dtype is None else settings.dtype)
    spelling = _launch_line_op(file, line) if settings.op is None else settings.op
    block = DEFAULT_BLOCK if line.block is None else line.block
    program = Program(
        file,
        kernel,
        find_op(spelling, dtype),
        DEFAULT_BLOCK if isinstance(block, tuple) else block,
        1 if line.per_thread is None else line.per_thread,
        line.grid,
        line.shared,
        line.output or "partials",
        line.load_bytes,
        line.rows_per_block,
        settings.factor,
        settings.predicate,
        block_shape=block if isinstance(block, tuple) else None,
        line=line,
    )
    _check_ranges(program)
    program = replace(program, parameters=_parameters(program))
    slots = slots_of(program.parameters, pointer_uses(program.instructions()))
    slots += variable_slots(program, slots)
    binder = Binder(f"{file.name}: {kernel}", slots, line)
    if deep := [each.name for each in slots if each.parameter.depth > 1]:
        raise ReducelabError(f"{binder.title} takes {deep[0]}, an array of pointers: try `exec`")
    if line.computes == UNKNOWN:
        program = with_no_formula(program, binder)
    elif line.computes:
        program = with_formula(program, binder, line.computes)
    else:
        program = with_op(program, binder, spelling)
    results = [each.slot for each in program.signature.results]
    if not line.output and any(each.symbol and each.parameter.count == 1 for each in results):
        program = replace(program, output="total")
    element = program.op.dtype.name
    if settings.dtype is not None and element != dtype.name:
        raise ReducelabError(
            f"{file.name} reads {element}, not {dtype.name}: use --dtype {element}"
        )
    _check_settings_apply(program)
    program = replace(
        program, assumed=tuple(dict.fromkeys([*file.inferred.assumed, *binder.assumed]))
    )
    program = program if program.takes_axes else with_tiling(program)
    if program.signature.form == "matrix" and not (program.rows_per_block or program.grid):
        return _with_rows_per_block(program, binder)
    return program


def _with_flags(line: LaunchLine, settings: Settings) -> LaunchLine:
    flags = {key: value for key in _OTHER_FLAGS if (value := getattr(settings, key)) is not None}
    for key in _TEXT_FLAGS:
        value = getattr(settings, key)
        try:
            if value is not None:
                is_count = key in ("block", "shared") and not isinstance(value, str)
                flags[key] = value if is_count else READERS[key](str(value).strip())
        except ValueError as error:
            raise ReducelabError(f"{key} must be {error}, not {value!r}") from None
    if "output" in flags:
        flags["output"] = str(flags["output"]).lower()
    if settings.op is not None and settings.computes is not None:
        raise ReducelabError("op is short for a formula: give op or computes, not both")
    if settings.op is not None or settings.computes is not None:
        flags = {"op": None, "computes": None} | flags
    return replace(line, **flags)


def _launch_line_op(file: KernelFile, line: LaunchLine) -> str:
    spelling = line.op or DEFAULT_OP
    if ".cuh" not in spelling.lower():
        return spelling
    return str(file.source.path.parent / spelling)


def _check_ranges(program: Program) -> None:
    require_whole("block", program.block, 1, LARGEST_BLOCK)
    most = MOST_PACKETS if program.load_bytes else LARGEST_GRID
    require_whole("per_thread", program.per_thread, 1, most)
    if program.factor is not None:
        require_whole("factor", program.factor, 1, LARGEST_BLOCK)
    if program.shared is not None and not isinstance(program.shared, tuple):
        require_whole("shared", program.shared, 0, LARGEST_SHARED)
    if program.output not in ("partials", "total"):
        raise ReducelabError(f"output must be partials or total, not {program.output!r}")


def _check_settings_apply(program: Program) -> None:
    title = program.file.title
    if (program.factor is not None or not program.predicate) and not program.takes_axes:
        raise ReducelabError(
            f"{title} has no split for --factor or --no-predicate to change: "
            f"use {stage_for_axes().title}"
        )
    has_grid = program.grid is not None and program.takes_axes
    if program.is_op and not program.whole_array and (has_grid or program.output != "partials"):
        instead = "--factor" if program.takes_axes else "rows_per_block"
        raise ReducelabError(f"{title} takes its grid and output from the shape: try {instead}")


def _parameters(program: Program) -> tuple[Parameter, ...]:
    try:
        return compile_ptx(program.unit()).parameters
    except CompileError as error:
        if program.op.scalar:
            raise
        try:  # If it compiles as a plain sum, then the op is at fault, and not the file.
            compile_ptx(replace(program, op=find_op(DEFAULT_OP, program.op.dtype)).unit())
        except CompileError:
            raise error from None
        raise needs_a_tuple(program) from None


def _with_rows_per_block(program: Program, binder: Binder) -> Program:
    rows = count_rows_per_block(program)
    if rows is None:
        raise binder.unfit()
    assumption = f"Assumed that it takes (in, out, rows, columns), with rows_per_block={rows}."
    return replace(program, rows_per_block=rows, assumed=(*program.assumed, assumption))
