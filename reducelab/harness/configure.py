"""From a file and flags to a program. What the kernel can do is asked of the compiler."""

from dataclasses import replace

from reducelab.compiler.cpp.launch_line import READERS, UNKNOWN, LaunchLine
from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.formula.dtypes import DTYPES, find_dtype
from reducelab.formula.ops import ARGS, Op, find_op
from reducelab.formula.parser import parse_formula
from reducelab.formula.tree import Input, Reduce
from reducelab.harness.binding import Binder
from reducelab.harness.kernels import KernelFile, stage_for_axes, stage_for_tuples
from reducelab.harness.matrix import count_rows_per_block
from reducelab.harness.program import (
    LARGEST_BLOCK,
    LARGEST_GRID,
    LARGEST_SHARED,
    MOST_PACKETS,
    Program,
    holds,
    require_whole,
)
from reducelab.harness.settings import DEFAULT_BLOCK, DEFAULT_DTYPE, DEFAULT_OP, Settings
from reducelab.harness.signature import Member, Signature, slots_of
from reducelab.harness.tiling import with_tiling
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
    binder = Binder(f"{file.name}: {kernel}", slots, line)
    if deep := [each.name for each in slots if each.parameter.depth > 1]:
        raise ReducelabError(f"{binder.title} takes {deep[0]}, an array of pointers: try `exec`")
    if line.computes == UNKNOWN:
        program = _with_main_type(replace(program, signature=binder.unknown(), output="total"))
    elif line.computes:
        program = _with_formula(program, binder, line.computes)
    else:
        program = _with_op(program, binder, spelling)
    element = program.op.dtype.name
    if settings.dtype is not None and element != dtype.name:
        raise ReducelabError(
            f"{file.name} reads {element}, not {dtype.name}: use --dtype {element}"
        )
    _check_settings_apply(program)
    program = replace(program, assumed=tuple(dict.fromkeys(binder.assumed)))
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


def _with_formula(program: Program, binder: Binder, text: str) -> Program:
    """A formula that is only an op over a whole array is treated as that op."""
    formula = parse_formula(text, program.file.source.path.parent)
    signature, tree = binder.formula(formula)
    program = _with_main_type(replace(program, signature=signature, tree=tree))
    node, (source, *_), (result, *others) = (
        tree.outputs[0].node,
        signature.inputs,
        signature.results,
    )
    out, open_output = result.slot.parameter, program.line.output is None
    if isinstance(node, Reduce) and isinstance(node.operands[0], Input) and not others:
        op, flat = node.op, len(signature.axes) == 1 and isinstance(signature.axes[0], str)
        apart = source.slot != result.slot and not (source.field or result.field or out.width > 1)
        finished = op.name == "mean" and formula.defined and program.line.output != "partials"
        if flat and apart and not finished and op.scalar == (out.dtype in DTYPES):
            signature = replace(signature, form="whole")
            program = _follow_types(replace(program, signature=signature, tree=None), op)
    if program.tree:
        if any(not each.field and not each.slot.number for each in signature.results):
            raise ReducelabError(f"{binder.title} writes structs: name their fields as the results")
        combines = all(_has_partials(each.node) for each in tree.outputs if not each.node.shape)
        if not combines and program.line.output == "partials":
            raise ReducelabError(f"{binder.title}: this formula has no partials: drop output=")
        if not (combines and program.leaves_one_value):
            return replace(program, output="total")
    adds = all("atomic" in each.slot.uses for each in signature.results)
    return replace(program, output="total") if open_output and adds else program


def _has_partials(node: object) -> bool:
    return isinstance(node, Reduce) and node.op.scalar


def _with_main_type(program: Program) -> Program:
    signature = program.signature
    inputs = program.tree.inputs if program.tree else ()
    types = [node.dtype for each in signature.inputs for node in inputs if node.name == each.name]
    types += [each.number for each in signature.slots if each.parameter.pointer and each.number]
    dtype = next(iter(types), program.op.dtype)
    return replace(program, op=find_op(DEFAULT_OP, dtype), compiled_for=program.op)


def _with_op(program: Program, binder: Binder, spelling: str) -> Program:
    if _takes_layout(program):
        slots = tuple(each for each in binder.slots if each.position < 2)
        first, second = (Member(each.name, each) for each in slots)
        signature = Signature("axes", slots, (first,), (second,))
    else:
        signature = binder.op()
    source, result = signature.inputs, signature.results
    element, out = source[0].slot.number, result[0].slot
    assert element
    op = program.op if element == program.op.dtype else find_op(spelling, element)
    is_finished = out.number is not None and not program.file.uses_macros
    one_answer = program.output == "total" or program.grid == 1 or signature.form == "matrix"
    if is_finished and op.name in (*ARGS, "var") and one_answer:
        along = ", axis=1" if signature.form == "matrix" else ""
        shape = ", ".join(map(str, signature.axes))
        text = f"{out.short_name} = {op.name}({source[0].slot.short_name}[{shape}]{along})"
        return _with_formula(program, binder, text)
    return _follow_types(replace(program, signature=signature), op)


def _takes_layout(program: Program) -> bool:
    """With one kept axis and one reduced, the Layout of axes.cuh is six indices."""
    if [each.pointer for each in program.parameters] != [True, True, False]:
        return False
    layout = program.parameters[2]
    fits = layout.dtype == "other" and layout.itemsize == 6 * program.op.index.itemsize
    return fits and program.file.uses_macros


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
        raise _needs_a_tuple(program) from None


def _needs_a_tuple(program: Program) -> ReducelabError:
    return ReducelabError(
        f"{program.file.title} reduces one number, and {program.op.name} needs several at once: "
        f"use {stage_for_tuples().title}, or a copy of it"
    )


def _follow_types(program: Program, op: Op) -> Program:
    """`op` is over the input's type. Its accumulator is whatever the result points to."""
    out = program.signature.results[0].slot.parameter
    if op == program.op and holds(out, op):
        return program
    compiled_for = program.compiled_for or program.op
    return replace(program, op=_held_by(out, op, program), compiled_for=compiled_for)


def _held_by(out: Parameter, op: Op, program: Program) -> Op:
    """The op, accumulating in what `out` points to."""
    for candidate in (op, op.plain()):
        if holds(out, candidate):
            return candidate
    if out.dtype in DTYPES and op.name in (*ARGS, "var") and not program.file.uses_macros:
        raise ReducelabError(
            f"{program.file.name} writes plain numbers, which cannot be partial results of "
            f"{op.name}: say output=total, or write a struct as {stage_for_tuples().title} does"
        )
    if out.dtype in DTYPES and not op.scalar:
        raise _needs_a_tuple(program)
    if out.dtype not in DTYPES or op.roots[0].own:
        raise ReducelabError(
            f"{program.file.name}: `out` does not point to the accumulator of {op.name}: make it "
            "a number, a struct of (value, index) for argmin and argmax or of (count, mean, m2) "
            "for var, or Acc from reduction.cuh"
        )
    return op.accumulating_in(DTYPES[out.dtype])


def _with_rows_per_block(program: Program, binder: Binder) -> Program:
    rows = count_rows_per_block(program)
    if rows is None:
        raise binder.unfit()
    assumption = f"Assumed that it takes (in, out, rows, columns), with rows_per_block={rows}."
    return replace(program, rows_per_block=rows, assumed=(*program.assumed, assumption))
