"""The instructions that carry values from a kernel's inputs to its outputs, for placing blame."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reducelab.sim.ptx.dataflow import LOADS
from reducelab.sim.ptx.pointers import accessed_arrays
from reducelab.sim.ptx.program import Program
from reducelab.sim.ptx.syntax import Address, Immediate, Instruction, Operand, leaves, registers

_NUMBER_TYPE = re.compile(r"(bf|[suf])(\d+)(?:x2)?")
_EXACT_BITS = {("bf", 16): 8, ("f", 16): 11, ("f", 32): 24, ("f", 64): 53}
_ARITHMETIC = ("add", "sub", "mul", "mad", "fma", "atom", "red")
_COPIES = ("mov", "cvt", "st")

Links = Mapping[Instruction, set[Instruction]]


class ValuePath(NamedTuple):
    """Lines of the kernel's own file, each kind in the order of execution."""

    loads: tuple[int, ...]
    combines: tuple[int, ...]
    """Arithmetic, shuffles, atomics and scratch memory."""
    stores: tuple[int, ...]
    constants: tuple[int, ...]
    """Where a constant stands in for an element, as an identity does.

    An optimiser moves a variable's first value to its first use. For the line that declares it,
    compile the unit with `optimised=False`.
    """
    narrowings: tuple[int, ...]
    """Conversions to a type that cannot hold every value of the old one, and 16-bit arithmetic."""
    tests: tuple[int, ...]
    """Comparisons of the values, which may decide what becomes of them."""

    @property
    def lines(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.loads + self.combines + self.stores))


def value_path(
    program: Program, inputs: Iterable[int | str], outputs: Iterable[int | str]
) -> ValuePath:
    """`inputs` and `outputs` are the positions of pointer parameters, or variables' symbols."""
    arrays = accessed_arrays(program)
    read, written = (
        {k if isinstance(k, str) else program.parameters[k].name for k in each}
        for each in (inputs, outputs)
    )
    loads = {i for i, names in arrays.items() if i.name in LOADS and names & read}
    stores = {i for i, names in arrays.items() if i.name not in LOADS and names & written}
    suppliers = _suppliers(program)
    touched = _reached(loads, _users(suppliers))
    path = touched & _reached(stores, suppliers)

    def lines(chosen: Iterable[Instruction]) -> tuple[int, ...]:
        wanted = set(chosen)
        found = (i.place.line for i in program.instructions if i in wanted and i.place.line)
        return tuple(dict.fromkeys(found))

    return ValuePath(
        loads=lines(loads),
        combines=lines(i for i in path - loads if i.name != "mov" and i not in stores),
        stores=lines(stores),
        constants=lines(_constant_entries(path, suppliers)),
        narrowings=lines(filter(_narrows, path)),
        tests=lines(i for i in touched if i.name == "setp"),
    )


def touched_by(program: Program, inputs: Iterable[int]) -> set[Instruction]:
    """Whatever works on values that were loaded through these pointer parameters."""
    read = {program.parameters[k].name for k in inputs}
    arrays = accessed_arrays(program).items()
    loads = {i for i, names in arrays if i.name in LOADS and names & read}
    return _reached(loads, _users(_suppliers(program)))


def addressed_by(program: Program, array: int) -> bool:
    """Whether the values in this parameter's array go into an address."""
    tainted = {name for each in touched_by(program, [array]) for name in each.writes}
    addresses = filter(None, (each.address for each in program.instructions))
    return not tainted.isdisjoint(registers(*addresses))


def _users(suppliers: Links) -> Links:
    users: dict[Instruction, set[Instruction]] = defaultdict(set)
    for user, sources in suppliers.items():
        for source in sources:
            users[source].add(user)
    return users


def _values(instruction: Instruction) -> list[Operand]:
    """Its sources, without those that only say where a value is."""
    sources = instruction.sources[:1] if instruction.name == "shfl" else instruction.sources
    return [source for source in sources if not isinstance(source, Address)]


def _suppliers(program: Program) -> Links:
    """For each instruction: those whose results it may use, through registers or memory."""
    arrays = accessed_arrays(program)
    writers: dict[str, set[Instruction]] = defaultdict(set)
    for instruction in program.instructions:
        changed = () if instruction.name in LOADS else arrays.get(instruction, ())
        for name in (*instruction.writes, *changed):
            writers[name].add(instruction)
    return {
        i: set[Instruction]().union(
            *(writers[name] for name in registers(*_values(i))),
            *(writers[name] for name in arrays.get(i, ()) if i.name != "st"),
        )
        for i in program.instructions
    }


def _reached(starts: set[Instruction], links: Links) -> set[Instruction]:
    found, frontier = set(starts), list(starts)
    while frontier:
        new = links[frontier.pop()] - found
        found |= new
        frontier += new
    return found


def _constant_entries(path: set[Instruction], suppliers: Links) -> set[Instruction]:
    copied = {i: {s for s in sources if s.name in _COPIES} for i, sources in suppliers.items()}
    entering = {i for i in _reached(path, copied) if i.name in (*_COPIES, "selp", "min", "max")}
    return set(filter(_has_immediate, entering))


def _has_immediate(instruction: Instruction) -> bool:
    return any(isinstance(leaf, Immediate) for o in _values(instruction) for leaf in leaves(o))


def _narrows(instruction: Instruction) -> bool:
    types = [found for m in instruction.modifiers if (found := _NUMBER_TYPE.fullmatch(m))]
    if instruction.name in _ARITHMETIC:
        return any(found[2] == "16" for found in types) and "wide" not in instruction.modifiers
    if instruction.name != "cvt" or len(types) != 2:
        return False
    new, old = ((found[1], int(found[2])) for found in types)
    drops_fractions = old in _EXACT_BITS and new not in _EXACT_BITS
    return drops_fractions or _EXACT_BITS.get(new, new[1]) < _EXACT_BITS.get(old, old[1])
