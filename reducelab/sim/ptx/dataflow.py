"""What a kernel's data flow says about its memory accesses and its loops."""

from collections import Counter
from enum import IntEnum
from typing import NamedTuple

from reducelab.sim.ptx.flow import BasicBlock, exits_of, traced_back, writers_of
from reducelab.sim.ptx.speculation import speculated_loads
from reducelab.sim.ptx.syntax import Instruction, Operand, Place, Symbol, leaves, registers

LOADS = ("ld", "ldu")
ATOMICS = ("atom", "red")
FENCES = ("membar", "fence")
CLOCKS = ("%clock", "%clock64", "%globaltimer")
_ORDERED = {"relaxed", "acquire", "release"}
_COUNTING = ("add", "sub", "shl", "shr", "mul", "div")
_POINTER_ARITHMETIC = ("add", "sub", "mad", "mov", "cvta", "selp", "and", "or")


class Role(IntEnum):
    """What an access means to the race checker."""

    READ = 0
    WRITE = 1
    VOLATILE_WRITE = 2
    ATOMIC = 3
    POLL = 4
    """A read that expects other threads' writes: a spin on a flag, or a guess for a CAS."""
    LOCK = 5
    """An atomic exchange or compare-and-swap whose result is used."""
    BLOCK_ATOMIC = 6
    """One that is atomic only among the threads of its block."""


class Scope(IntEnum):
    """The smallest group that holds two threads."""

    WARP = 0
    BLOCK = 1
    GRID = 2


class Loop(NamedTuple):
    place: Place
    """Its head: the `for` or the `while`."""
    waits: bool
    """It may be waiting for another thread to write."""
    control: tuple[str, ...] | None
    """The registers that decide its branches, or None if memory or other lanes have a say."""


class Dataflow:
    def __init__(self, blocks: list[BasicBlock]) -> None:
        self.speculated = speculated_loads(blocks)
        self._instructions = [i for block in blocks for i in block.instructions]
        self._writers = writers_of(self._instructions)
        self._polls: set[tuple[Place, str]] = set()
        self._awaited: set[tuple[Place, str]] = set()
        self.read_registers = {name for i in self._instructions for name in i.reads}
        self._turns = [block for block in blocks if block.loop]
        self.loops = {turn: self._describe(turn) for turn in self._turns}
        for atomic in self._instructions:
            if atomic.name in ATOMICS:
                self._polls.update((i.place, i.opcode) for i in self._guesses(atomic))
        self.listens = any(
            self.role(i) != Role.READ and self.is_answered(i)
            for i in self._instructions
            if i.name in (*LOADS, *ATOMICS)
        )
        """Whether any thread acts on what it reads from a flag or an atomic."""
        self.field_stores = {store for block in blocks for store in _field_stores(block)}
        self.written_symbols = self._written_symbols()
        """Variables and parameters that may lead to memory that the kernel writes."""

    def is_answered(self, access: Instruction) -> bool:
        """Whether the kernel uses the value that it gives."""
        return not self.read_registers.isdisjoint(access.writes)

    def is_awaited(self, access: Instruction) -> bool:
        """Whether a loop repeats it until it gives the right value. A peeled first turn counts."""
        return (access.place, access.opcode) in self._awaited

    def role(self, access: Instruction) -> Role:
        if access.name in ATOMICS:
            if "cta" in access.modifiers and "shared" not in access.opcode:
                return Role.BLOCK_ATOMIC
            return Role.LOCK if access.swaps and self.is_answered(access) else Role.ATOMIC
        ordered = access.place.trusted or not _ORDERED.isdisjoint(access.modifiers)
        if access.name in LOADS:
            polls = (access.place, access.opcode) in self._polls  # a peeled first turn too
            return Role.POLL if ordered or polls else Role.READ
        if ordered:
            return Role.ATOMIC
        return Role.VOLATILE_WRITE if "volatile" in access.modifiers else Role.WRITE

    def _guesses(self, atomic: Instruction) -> list[Instruction]:
        """Loads whose value may be stale, since this atomic has the last word."""
        if "cas" in atomic.modifiers:
            sources = traced_back(self._writers, registers(atomic.operands[2]), _is_arithmetic)
            return [i for i in sources if i.name in LOADS]
        if {"min", "max"}.isdisjoint(atomic.modifiers):
            return []
        used = {name for i in self._instructions if i.name != "setp" for name in i.reads}
        return [  # `if (mine > *best) atomicMax(best, mine)`
            i
            for i in self._instructions
            if i.name in LOADS and "volatile" in i.modifiers and used.isdisjoint(i.writes)
            if self._pointer(i) == self._pointer(atomic)
        ]

    def _pointer(self, access: Instruction) -> tuple[Operand, int] | None:
        """An access's address, the same whether it is generic or names its space."""
        if not access.address:
            return None
        base, offset = access.address
        match self._writers.get(base[0], []):
            case [writer] if writer.name == "cvta":
                return writer.sources[0], offset
        return base, offset

    def _describe(self, turn: BasicBlock) -> Loop:
        inside = [i for block in turn.loop for i in block.instructions]
        writers = writers_of(inside)
        branches = [i for i in inside if i.guard]
        guards = [name for branch in branches for name in branch.reads]
        deciders = traced_back(writers, guards, _is_in_registers)
        reads = [i for i in deciders if i.name in (*LOADS, *ATOMICS)]
        exits = exits_of(turn)
        # In a loop that counts, a read that decides some other branch is data, not a flag.
        ending = traced_back(writers, (name for i in exits for name in i.reads), _is_in_registers)
        for read in ending if any(i.name in _COUNTING for i in ending) else reads:
            if "volatile" in read.modifiers:
                address = {*read.reads}.union(
                    *(i.reads for i in traced_back(writers, read.reads, lambda _: True))
                )
                if not address & turn.live & writers.keys():  # the same in every turn
                    self._polls.add((read.place, read.opcode))
        # A spin at the top of a loop's body may share that loop's head, and so has no exit.
        tests = (name for i in (*exits, *_latches(turn)) for name in i.reads if i.guard)
        awaited = traced_back(writers, tests, _is_in_registers).intersection(reads)
        self._awaited.update((i.place, i.opcode) for i in awaited if not i.place.trusted)
        rereads = any(i.name in FENCES or i.is_block_barrier for i in inside)
        waits = any(rereads or self.role(i) != Role.READ or "volatile" in i.opcode for i in reads)
        control: tuple[str, ...] | None = None
        if not exits:
            control = ()
        elif all(_is_arithmetic(i) for i in deciders):
            names = {*guards, *(name for i in deciders for name in i.reads)}
            control = tuple(sorted(names & turn.live & writers.keys()))
        return Loop(_head(turn, self._turns), waits, control)

    def _written_symbols(self) -> set[str]:
        stores = [i for i in self._instructions if i.name in ("st", *ATOMICS)]
        # A pointer that is itself stored may be written through later.
        reaching = traced_back(
            self._writers,
            (name for i in stores for name in i.reads),
            lambda i: i.name in _POINTER_ARITHMETIC,
        )
        named = [*stores, *(i for i in reaching if i.name not in LOADS or "param" in i.modifiers)]
        return {
            leaf.name
            for i in named
            for operand in i.operands
            for leaf in leaves(operand)
            if isinstance(leaf, Symbol)
        }


def _latches(turn: BasicBlock) -> list[Instruction]:
    """The instructions after which a loop goes round again."""
    return [i for block in turn.loop if turn in block.successors for i in block.instructions[-1:]]


def _head(turn: BasicBlock, turns: list[BasicBlock]) -> Place:
    """The first line that steers a loop. Its body may hold earlier lines, from helpers."""
    inside = [i for block in turn.loop for i in block.instructions]
    steering = [*exits_of(turn), *_latches(turn)]
    if any(not exits_of(outer) for outer in turns if outer is turn or turn in outer.loop):
        # The compiler has dropped a test that is always true, but not the counter's step.
        writers = writers_of(inside)
        for step in (i for i in inside if i.name in _COUNTING):
            sources = traced_back(writers, step.reads, _is_arithmetic)
            if step in sources and all(map(_is_arithmetic, sources)):
                steering.append(step)
    places = [i.place for i in steering if i.place.line] or [i.place for i in inside]
    return min(places, default=Place(0))


def _field_stores(block: BasicBlock) -> list[Instruction]:
    """Stores that share a base address with another: the pieces of one struct."""
    stores = [(i, i.address.base) for i in block.instructions if i.name == "st" and i.address]
    uses = Counter(base for _, base in stores)
    return [store for store, base in stores if uses[base] > 1]


def _is_arithmetic(instruction: Instruction) -> bool:
    """Whether its result follows from the thread's own registers."""
    return not (
        instruction.name in (*LOADS, *ATOMICS, "activemask")
        or instruction.is_warp_wide
        or instruction.is_block_barrier
        or any(Symbol(clock) in instruction.sources for clock in CLOCKS)
    )


def _is_in_registers(instruction: Instruction) -> bool:
    """Whether its result follows from registers, its own thread's or its neighbours'."""
    return instruction.name not in (*LOADS, *ATOMICS)
