"""A kernel with every choice made: its launch line, overridden by flags, over the defaults."""

from dataclasses import dataclass, replace
from typing import Any

from reducelab.compiler.cpp.launch_line import read_grid
from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES, DType, find_dtype
from reducelab.formula.ops import Op, find_op
from reducelab.formula.stage_macros import make_unit
from reducelab.harness.kernels import KernelFile, stage_for_axes, stage_for_tuples
from reducelab.harness.settings import DEFAULT_BLOCK, DEFAULT_DTYPE, DEFAULT_OP, Settings

LARGEST_BLOCK = 1024
LARGEST_GRID = 2**31 - 1
LARGEST_SHARED = 48 * 1024
MOST_PACKETS = 32
USUAL_MOST_BLOCKS = 8192


@dataclass(frozen=True)
class Program:
    file: KernelFile
    kernel: str
    op: Op
    block: int
    per_thread: int = 1
    grid: int | str | None = None
    """A number of blocks, "card" for as many as it holds, or None for enough to cover the input."""
    shared: int | None = None
    output: str = "partials"
    factor: int | None = None
    predicate: bool = True
    trusted: bool = False
    """One of our stages, launched as intended: it may go to a card unchecked."""
    compiled_for: Op | None = None
    """The op in its macros, when its signature turned out not to follow them."""

    def unit(self, most_blocks: int = USUAL_MOST_BLOCKS, **macros: Any) -> Unit:
        if self.file.loads_packets:
            macros |= {"PER_THREAD": self.per_thread, "MOST_BLOCKS": most_blocks}
        op = self.compiled_for or self.op
        source = self.file.source
        return make_unit(source, self.kernel, op, self.block, **macros)

    @property
    def shared_bytes(self) -> int:
        return self.block * self.op.accumulator.itemsize if self.shared is None else self.shared


def configure(file: KernelFile, settings: Settings) -> Program:
    """A user's file is compiled to read its signature, so this may raise CompileError."""

    def choose(key: str, default: Any = None) -> Any:
        choices = getattr(settings, key), getattr(file.source.launch, key)
        return next((choice for choice in choices if choice is not None), default)

    dtype = find_dtype(DEFAULT_DTYPE if settings.dtype is None else settings.dtype)
    spelling = _launch_line_op(file) if settings.op is None else settings.op
    program = Program(
        file,
        # --kernel picks among a user's kernels. A stage in the same run has only one.
        file.source.choose_kernel(None if file.stage else choose("kernel")),
        find_op(spelling, dtype),
        choose("block", DEFAULT_BLOCK),
        choose("per_thread", 1),
        _grid(choose("grid")),
        choose("shared"),
        str(choose("output", "partials")).lower(),
        settings.factor,
        settings.predicate,
        trusted=bool(file.stage)
        and settings.predicate
        and (settings.shared, settings.output) == (None, None),
    )
    _check_abilities(program)
    _check_launch(program)
    if file.stage:
        return program
    return _follow_signature(program, spelling, dtype_is_given=settings.dtype is not None)


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ReducelabError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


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


def _check_abilities(program: Program) -> None:
    file, op = program.file, program.op
    if not op.scalar and not file.takes_tuples:
        raise ReducelabError(
            f"{file.title} reduces one number, and {op.name} needs several at once: "
            f"use {'' if file.stage else 'a copy of '}{stage_for_tuples().title}"
        )
    if (program.factor is not None or not program.predicate) and not file.takes_axes:
        raise ReducelabError(
            f"{file.title} has no split for --factor or --no-predicate to change: "
            f"use {stage_for_axes().title}"
        )
    if file.takes_axes and (program.grid is not None or program.output != "partials"):
        raise ReducelabError(f"{file.title} takes its grid and output from the shape: try --factor")


def _check_launch(program: Program) -> None:
    file, block = program.file, program.block
    if file.stage and (type(block) is not int or block not in [2**k for k in range(5, 11)]):
        raise ReducelabError(
            f"a stage's block must be a power of two from 32 to 1024, not {block!r}"
        )
    require_whole("block", block, 1, LARGEST_BLOCK)
    most = MOST_PACKETS if file.loads_packets else LARGEST_GRID
    require_whole("per_thread", program.per_thread, 1, most)
    if program.factor is not None:
        require_whole("factor", program.factor, 1, LARGEST_BLOCK)
    if program.shared is not None:
        require_whole("shared", program.shared, 0, LARGEST_SHARED)
    if program.output not in ("partials", "total"):
        raise ReducelabError(f"output must be partials or total, not {program.output!r}")


def _follow_signature(program: Program, spelling: str, *, dtype_is_given: bool) -> Program:
    file, op = program.file, program.op
    parameters = compile_ptx(program.unit()).parameters
    if not _is_reduction(parameters, file):
        found = ", ".join(each.dtype + "*" * each.pointer for each in parameters)
        raise ReducelabError(
            f"{file.name}: {program.kernel} takes ({found}), but a reduction kernel must take "
            "(T* in, Acc* out, n), where T and Acc are numbers and n is an integer"
        )
    element, accumulator = DTYPES[parameters[0].dtype], parameters[1]
    if element != op.dtype and dtype_is_given:
        raise ReducelabError(
            f"{file.name} reads {element.name}, not {op.dtype.name}: use --dtype {element.name}"
        )
    if element == op.dtype and holds(accumulator, op):
        return program
    actual = find_op(spelling, element)
    if not holds(accumulator, actual):
        actual = actual.plain()
    if not holds(accumulator, actual):
        actual = actual.accumulating_in(_scalar_accumulator(accumulator, actual, file))
    return replace(program, op=actual, compiled_for=op)


def _is_reduction(parameters: "tuple[Parameter, ...]", file: KernelFile) -> bool:
    if [each.pointer for each in parameters] != [True, True, False]:
        return False
    element, _, count = (each.dtype for each in parameters)
    return element in DTYPES and (count == "other" if file.takes_axes else count[0] in "iu")


def holds(parameter: Parameter, op: Op) -> bool:
    name = op.roots[0].number.name if op.scalar else "other"
    return (parameter.dtype, parameter.itemsize) == (name, op.accumulator.itemsize)


def _scalar_accumulator(parameter: Parameter, op: Op, file: KernelFile) -> DType:
    if parameter.dtype not in DTYPES or not op.scalar or op.roots[0].own:
        raise ReducelabError(
            f"{file.name}: `out` does not point to the accumulator of {op.name}: "
            "make it a number for a built-in op, or Acc from reduction.cuh"
        )
    return DTYPES[parameter.dtype]
