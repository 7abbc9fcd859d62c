"""A kernel with every choice made: its launch line, overridden by flags, over the defaults."""

from dataclasses import dataclass
from typing import Any

from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DType
from reducelab.formula.ops import Op
from reducelab.formula.stage_macros import make_unit
from reducelab.harness.kernels import KernelFile
from reducelab.sim.ptx import program as ptx

LARGEST_BLOCK = 1024
LARGEST_GRID = 2**31 - 1
LARGEST_SHARED = 48 * 1024
MOST_PACKETS = 32
USUAL_MOST_BLOCKS = 8192

WHOLE_ARRAY = ("in", "out", "n")
MATRIX = ("in", "out", "rows", "columns")
ANY_AXES = ("in", "out", "layout")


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
    load_bytes: int | None = None
    """If given, per_thread counts vector loads of this size, and not elements."""
    rows_per_block: int | None = None
    factor: int | None = None
    predicate: bool = True

    # What the compiler says of it.
    parameters: tuple[Parameter, ...] = ()
    bindings: tuple[str, ...] = WHOLE_ARRAY
    """For each parameter, the name of the array or the number that it is given."""
    reads_output: bool = False
    """Whether it adds into `out`, which must then be reset before every launch."""
    compiled_for: Op | None = None
    """The op in its macros, when its signature turned out not to follow them."""

    # What the judge found out by trying it.
    divides: bool = False
    """Whether a mean's kernel divides by the count itself."""
    rounds: bool = False
    """Whether it rounds even on input that plain additions would sum exactly."""

    assumed: tuple[str, ...] = ()
    """A sentence for each thing that the file left open."""

    def unit(self, most_blocks: int = USUAL_MOST_BLOCKS, **macros: Any) -> Unit:
        source, headers = self.file.source, self.file.only_headers
        if headers is not None:
            return Unit(
                source.device_code, source.path, self.kernel, headers=headers, confined=True
            )
        op = self.compiled_for or self.op
        macros |= {"PER_THREAD": self.per_thread, "MOST_BLOCKS": most_blocks}
        if op.needs_index:
            macros["NEEDS_INDEX"] = 1
        return make_unit(source, self.kernel, op, self.block, **macros)

    def instructions(self, unit: Unit | None = None) -> ptx.Program:
        """Its PTX, parsed."""
        compiled = compile_ptx(unit or self.unit())
        return ptx.load_program(compiled.text, compiled.entry, compiled.source)

    @property
    def whole_array(self) -> bool:
        """Whether it gives one answer, and not one for each row."""
        return "n" in self.bindings

    @property
    def takes_axes(self) -> bool:
        return "layout" in self.bindings

    @property
    def number(self) -> DType:
        """The type that its first result is accumulated in."""
        return self.op.roots[0].number

    @property
    def tile(self) -> int:
        """The elements that a block takes in one turn."""
        width = self.load_bytes // self.op.dtype.itemsize if self.load_bytes else 1
        return self.block * self.per_thread * max(width, 1)

    @property
    def shared_bytes(self) -> int:
        return self.block * self.op.accumulator.itemsize if self.shared is None else self.shared


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ReducelabError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def holds(parameter: Parameter, op: Op) -> bool:
    """Whether it points to the op's accumulator."""
    name = op.roots[0].number.name if op.scalar else "other"
    return (parameter.dtype, parameter.itemsize) == (name, op.accumulator.itemsize)
