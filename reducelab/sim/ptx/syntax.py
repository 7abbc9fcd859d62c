"""The parts of a PTX module."""

from collections.abc import Iterator
from typing import NamedTuple

CARRY = "%carry"
SINK = "_"
DEFERRED = "deferred"
"""Marks an asynchronous copy's load and store, which a card may put off until its thread waits."""
CLOSING_BRACE = "closing_brace"
"""The end of a kernel's source, which threads that return do not pass. The compiler marks it."""


class Register(NamedTuple):
    name: str
    bits: int
    negated: bool = False


class Symbol(NamedTuple):
    """A variable's address, a label, or a special register such as `%tid.x`."""

    name: str


class Immediate(NamedTuple):
    text: str


class Address(NamedTuple):
    base: Register | Symbol | Immediate
    offset: int


class Group(NamedTuple):
    """A vector `{a, b}`, a pair `d|p`, or a call's `(arguments)`."""

    items: tuple["Operand", ...]


Operand = Register | Symbol | Immediate | Address | Group


def leaves(operand: Operand) -> Iterator[Register | Symbol | Immediate]:
    if isinstance(operand, Group):
        for item in operand.items:
            yield from leaves(item)
    else:
        yield operand.base if isinstance(operand, Address) else operand


def registers(*operands: Operand) -> tuple[str, ...]:
    return tuple(leaf.name for o in operands for leaf in leaves(o) if isinstance(leaf, Register))


class Place(NamedTuple):
    """Where an instruction came from."""

    line: int
    """In the kernel's own file, or 0 if only a header is known."""
    header: str = ""
    trusted: bool = False
    """Inside cooperative groups, whose own scratch relies on more than CUDA promises to others."""

    def __str__(self) -> str:
        return f"line {self.line}" if self.line else self.header or "an unknown line"


_NO_RESULT = {"st", "red", "bra", "brx", "call", "nanosleep", "prefetch", "printf", "assert"}


class Instruction:
    def __init__(
        self,
        opcode: str,
        operands: tuple[Operand, ...],
        place: Place,
        guard: Register | None = None,
        *,
        synthetic: bool = False,
    ) -> None:
        self.opcode = opcode
        self.name, *self.modifiers = opcode.split(".")
        self.operands = operands
        self.place = place
        self.guard = guard
        self.synthetic = synthetic  # added by the simulator, so never counted
        is_barrier = self.name in ("bar", "barrier")
        has_result = "red" in self.modifiers if is_barrier else self.name not in _NO_RESULT
        self.sources = operands[has_result:]
        self.writes = registers(*operands[:has_result])
        self.reads = registers(*self.sources) + ((guard.name,) if guard else ())
        if "cc" in self.modifiers:
            self.writes += (CARRY,)
        if self.name in ("addc", "subc", "madc"):
            self.reads += (CARRY,)
        self.is_block_barrier = is_barrier and "warp" not in self.modifiers
        self.is_warp_wide = (is_barrier and "warp" in self.modifiers) or (
            self.name in ("shfl", "vote", "match", "redux")
        )

    @property
    def address(self) -> Address | None:
        return next((o for o in self.operands if isinstance(o, Address)), None)

    @property
    def swaps(self) -> bool:
        """Whether it is an atomic exchange or compare-and-swap, of which locks are made."""
        return "cas" in self.modifiers or "exch" in self.modifiers

    def __repr__(self) -> str:
        return f"<{self.opcode} at {self.place}>"


class Variable(NamedTuple):
    name: str
    space: str
    element: str
    """The PTX type of each initial value."""
    nbytes: int
    align: int
    initial: tuple[str, ...] = ()
    external: bool = False


class Function(NamedTuple):
    name: str
    parameters: tuple[Variable, ...]
    results: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    body: tuple[Instruction | str, ...]
    """Instructions and labels."""
    max_threads: int | None


class Module(NamedTuple):
    functions: dict[str, Function]
    variables: tuple[Variable, ...]
