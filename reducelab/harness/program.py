"""A kernel with every choice made: its launch line, overridden by flags, over the defaults."""

from dataclasses import dataclass, field, replace
from typing import Any

from reducelab.compiler.cpp.launch_line import UNKNOWN, Extents, LaunchLine
from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DType
from reducelab.formula.ops import Op
from reducelab.formula.stage_macros import make_unit
from reducelab.formula.tree import Tree
from reducelab.harness.kernels import KernelFile
from reducelab.harness.signature import Signature
from reducelab.sim.ptx import program as ptx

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
    """With a formula or with none, only its dtype counts: that of the main input."""
    block: int
    """Its threads. If they depend on the sizes, a typical number."""
    per_thread: int = 1
    grid: int | str | Extents | None = None
    """A number of blocks, "card" for as many as it holds, or None for enough to cover the input."""
    shared: int | Extents | None = None
    output: str = "partials"
    load_bytes: int | None = None
    """If given, per_thread counts vector loads of this size, and not elements."""
    rows_per_block: int | None = None
    factor: int | None = None
    predicate: bool = True
    block_shape: Extents | None = None
    """If the block has several dimensions, or depends on the sizes."""
    tree: Tree | None = None
    """What it computes, if that is more than an op."""
    line: LaunchLine = field(default_factory=LaunchLine)
    """As it was given, with the flags."""

    # What the compiler says of it.
    parameters: tuple[Parameter, ...] = ()
    signature: Signature = field(default_factory=Signature)
    compiled_for: Op | None = None
    """The op in its macros, when its signature turned out not to follow them."""

    # What the judge found out by trying it.
    divides: bool = False
    """Whether a mean's kernel divides by the count itself."""
    rounds: bool = False
    """Whether it rounds even on input that plain additions would sum exactly."""
    works_in: DType | None = None
    """The narrowest floats that its answers may have been rounded to."""
    adds_narrow: bool = False
    """Whether its running sums are of that type too."""

    optimised: bool = True
    """If not, each statement stays as it was written. That is for placing blame."""
    assumed: tuple[str, ...] = ()
    """A sentence for each thing that the file left open."""

    def unit(self, most_blocks: int = USUAL_MOST_BLOCKS, **macros: Any) -> Unit:
        unit = self._unit(most_blocks, macros)
        return unit if self.optimised else replace(unit, optimised=False)

    def _unit(self, most_blocks: int, macros: dict[str, Any]) -> Unit:
        source, headers = self.file.source, self.file.only_headers
        if headers is not None:
            return Unit(
                source.device_code, source.path, self.kernel, headers=headers, confined=True
            )
        if not self.file.uses_macros:
            return source.unit(self.kernel)
        op = self.compiled_for or self.op
        macros |= {"PER_THREAD": self.per_thread, "MOST_BLOCKS": most_blocks}
        if op.needs_index:
            macros["NEEDS_INDEX"] = 1
        return make_unit(source, self.kernel, op, self.block, **macros)

    def instructions(self) -> ptx.Program:
        """Its PTX, parsed."""
        compiled = compile_ptx(self.unit())
        return ptx.load_program(compiled.text, compiled.entry, compiled.source)

    @property
    def whole_array(self) -> bool:
        """Whether it is an op that gives one answer, and not one for each row."""
        return self.signature.form == "whole"

    @property
    def takes_axes(self) -> bool:
        return self.signature.form == "axes"

    @property
    def is_op(self) -> bool:
        return self.signature.form not in ("formula", "unknown")

    @property
    def checks_answer(self) -> bool:
        return self.signature.form != "unknown"

    @property
    def task(self) -> str:
        """The op's name, or the formula."""
        if self.tree:
            return self.tree.text
        return self.op.name if self.checks_answer else UNKNOWN

    @property
    def launch(self) -> LaunchLine:
        """Its line, with what was left open filled in."""
        total = self.output == "total"
        return replace(
            self.line,
            op=None if self.line.computes else self.line.op or self.op.name,
            block=self.block_shape or self.block,
            output=("total" if total else "partials") if self.leaves_one_value else None,
            rows_per_block=self.rows_per_block,
        )

    @property
    def leaves_one_value(self) -> bool:
        """Whether a result is a single number, so that `output` has a meaning."""
        outputs = self.tree.outputs if self.tree else ()
        return self.whole_array or any(not each.node.shape for each in outputs)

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
        return self.shared_for(self.block)

    def shared_for(self, threads: int) -> int:
        """Unless it depends on the sizes."""
        return (
            self.shared if isinstance(self.shared, int) else threads * self.op.accumulator.itemsize
        )


def require_whole(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ReducelabError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def holds(parameter: Parameter, op: Op) -> bool:
    """Whether it points to the op's accumulator."""
    name = op.roots[0].number.name if op.scalar else "other"
    return (parameter.dtype, parameter.itemsize) == (name, op.accumulator.itemsize)
