"""From a file and flags to a program. What the kernel can do is asked of the compiler."""

from dataclasses import replace
from typing import Any

from reducelab.compiler.cpp.launch_line import read_grid
from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import DTYPES, find_dtype
from reducelab.formula.ops import Op, find_op
from reducelab.harness.kernels import KernelFile, stage_for_axes, stage_for_tuples
from reducelab.harness.matrix import count_rows_per_block
from reducelab.harness.program import (
    ANY_AXES,
    LARGEST_BLOCK,
    LARGEST_GRID,
    LARGEST_SHARED,
    MATRIX,
    MOST_PACKETS,
    WHOLE_ARRAY,
    Program,
    holds,
    require_whole,
)
from reducelab.harness.settings import DEFAULT_BLOCK, DEFAULT_DTYPE, DEFAULT_OP, Settings
from reducelab.sim.ptx.pointers import pointer_uses


def configure(file: KernelFile, settings: Settings) -> Program:
    """The file is compiled to read its signature, so this may raise CompileError."""
    line = file.source.launch

    def choose(key: str, default: Any = None) -> Any:
        choices = getattr(settings, key), getattr(line, key)
        return next((choice for choice in choices if choice is not None), default)

    dtype = find_dtype(DEFAULT_DTYPE if settings.dtype is None else settings.dtype)
    spelling = _launch_line_op(file) if settings.op is None else settings.op
    program = Program(
        file,
        file.source.choose_kernel(choose("kernel")),
        find_op(spelling, dtype),
        choose("block", DEFAULT_BLOCK),
        choose("per_thread", 1),
        _grid(choose("grid")),
        choose("shared"),
        str(choose("output", "partials")).lower(),
        line.load_bytes,
        choose("rows_per_block"),
        settings.factor,
        settings.predicate,
    )
    _check_ranges(program)
    parameters = _parameters(program)
    program = replace(program, parameters=parameters, bindings=_bindings(program, parameters))
    program = _follow_types(program, spelling, dtype_is_given=settings.dtype is not None)
    _check_settings_apply(program)
    if program.output == "total":
        uses = pointer_uses(program.instructions()).get(program.bindings.index("out"))
        program = replace(program, reads_output=uses != {"write"})
    if program.bindings == MATRIX and program.rows_per_block is None:
        return _with_rows_per_block(program)
    return program


def _grid(value: int | str | None) -> int | str | None:
    try:
        return None if value is None else read_grid(str(value))
    except ValueError as error:
        raise ReducelabError(f"grid must be {error}, not {value!r}") from None


def _launch_line_op(file: KernelFile) -> str:
    spelling = file.source.launch.op or DEFAULT_OP
    if ".cuh" not in spelling.lower():
        return spelling
    return str(file.source.path.parent / spelling)


def _check_ranges(program: Program) -> None:
    require_whole("block", program.block, 1, LARGEST_BLOCK)
    most = MOST_PACKETS if program.load_bytes else LARGEST_GRID
    require_whole("per_thread", program.per_thread, 1, most)
    if program.factor is not None:
        require_whole("factor", program.factor, 1, LARGEST_BLOCK)
    if program.shared is not None:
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
    if not program.whole_array and (program.grid is not None or program.output != "partials"):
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
        raise _needs_a_tuple(program) from None


def _needs_a_tuple(program: Program) -> ReducelabError:
    return ReducelabError(
        f"{program.file.title} reduces one number, and {program.op.name} needs several at once: "
        f"use {stage_for_tuples().title}, or a copy of it"
    )


def _bindings(program: Program, parameters: tuple[Parameter, ...]) -> tuple[str, ...]:
    arrays, rest = parameters[:2], parameters[2:]
    if [each.pointer for each in arrays] == [True, True] and arrays[0].dtype in DTYPES:
        match ["pointer" if each.pointer else each.dtype[0] for each in rest]:
            case ["i" | "u"]:
                return WHOLE_ARRAY
            case ["i" | "u", "i" | "u"]:
                return MATRIX
            case ["o"] if _follows_layout(program, rest[0]):
                return ANY_AXES
    raise _unknown_signature(program, parameters)


def _follows_layout(program: Program, struct: Parameter) -> bool:
    """With one kept axis and one reduced, the Layout of axes.cuh is six indices."""
    return struct.itemsize == 6 * program.op.index.itemsize


def _unknown_signature(program: Program, parameters: tuple[Parameter, ...]) -> ReducelabError:
    found = ", ".join(each.dtype + "*" * each.pointer for each in parameters)
    return ReducelabError(
        f"{program.file.name}: {program.kernel} takes ({found}), but a reduction kernel must take "
        "(T* in, Acc* out, n), where T and Acc are numbers and n is an integer, or else "
        "(in, out, rows, columns) with rows_per_block=N in its launch line"
    )


def _follow_types(program: Program, spelling: str, *, dtype_is_given: bool) -> Program:
    op, (source, out, *_) = program.op, program.parameters
    element = DTYPES[source.dtype]
    if element != op.dtype and dtype_is_given:
        raise ReducelabError(
            f"{program.file.name} reads {element.name}, not {op.dtype.name}: "
            f"use --dtype {element.name}"
        )
    if element == op.dtype and holds(out, op):
        return program
    actual = op if element == op.dtype else find_op(spelling, element)
    return replace(program, op=_held_by(out, actual, program), compiled_for=op)


def _held_by(out: Parameter, op: Op, program: Program) -> Op:
    """The op, accumulating in what `out` points to."""
    for candidate in (op, op.plain()):
        if holds(out, candidate):
            return candidate
    if out.dtype in DTYPES and not op.scalar:
        raise _needs_a_tuple(program)
    if out.dtype not in DTYPES or op.roots[0].own:
        raise ReducelabError(
            f"{program.file.name}: `out` does not point to the accumulator of {op.name}: make it "
            "a number, a struct of (value, index) for argmin and argmax or of (count, mean, m2) "
            "for var, or Acc from reduction.cuh"
        )
    return op.accumulating_in(DTYPES[out.dtype])


def _with_rows_per_block(program: Program) -> Program:
    rows = count_rows_per_block(program)
    if rows is None:
        raise _unknown_signature(program, program.parameters)
    assumption = f"Assumed that it takes (in, out, rows, columns), with rows_per_block={rows}."
    return replace(program, rows_per_block=rows, assumed=(*program.assumed, assumption))
