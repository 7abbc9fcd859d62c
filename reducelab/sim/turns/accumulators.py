"""Sort a loop's carried registers into groups that can be worked out one after another."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from reducelab.sim.frame import Frame
from reducelab.sim.instructions.rounding import odd_product
from reducelab.sim.lanes import Array, Value
from reducelab.sim.operands import typed_reader
from reducelab.sim.ptx.syntax import Instruction, Register
from reducelab.sim.turns.body import Body, Node
from reducelab.sim.turns.recurrence import Guesser, guesser, running
from reducelab.sim.turns.rehearsal import Rehearsal

Chain = list[tuple[Node, Instruction, int]]
"""Instructions that each just pass one value on to the next, and which operand that value is."""

_FOLDS = re.compile(r"(add|mul|fma)\.(?:rn\.)?(?:ftz\.)?(f32|f64)")


class Accumulators(NamedTuple):
    """Carried registers that feed one another. Usually there is just one."""

    registers: list[str]
    after: frozenset[str]
    """All the carried registers that they depend on, through any number of turns."""
    before_cycle: list[Node]
    cycle: list[Node]
    """What their next values are computed by: without using them, and using them."""
    guessers: list[Guesser]
    chain: Chain
    """Empty unless the cycle is one."""


@lru_cache(maxsize=256)
def accumulators_of(body: Body) -> list[Accumulators]:
    """Each group comes after those that it depends on."""
    reach = {name: body.origins([end]) | {name} for name, end in body.carried.items()}
    for middle in reach:
        for name in reach:
            if middle in reach[name]:
                reach[name] |= reach[middle]
    groups = []
    for after in sorted(dict.fromkeys(reach.values()), key=len):
        registers = [name for name in reach if reach[name] == after]
        nodes = body.ancestors(*(body.carried[name] for name in registers))
        cycle = [n for n in nodes if not body.origins(n.writes.values()).isdisjoint(registers)]
        guessers = [guesser_for(name, cycle) for name in registers]
        rest = [node for node in nodes if node not in cycle]
        groups.append(
            Accumulators(registers, after, rest, cycle, guessers, chain_of(registers, cycle))
        )
    return groups


def guesser_for(register: str, cycle: list[Node]) -> Guesser:
    users = [node for node in cycle if register in node.reads.values()]
    return guesser(*([n.instruction for n in nodes if n.instruction] for nodes in (cycle, users)))


def chain_of(registers: list[str], cycle: list[Node]) -> Chain:
    if len(registers) != 1:
        return []
    links, passed, earlier = [], registers[0], set[str]()
    for node in cycle:
        if not node.instruction or len(node.writes) != 1:
            return []
        sources = node.instruction.sources
        names = [node.reads[s.name] if isinstance(s, Register) else "" for s in sources]
        if names.count(passed) != 1 or not earlier.isdisjoint(names):
            return []
        if node.instruction.name != "mov":
            links.append((node, node.instruction, names.index(passed)))
        earlier.add(passed)
        (passed,) = node.writes.values()
    return links


def fold(
    chain: Chain, rehearsal: Rehearsal, by_turn: Callable[[Value], Array], starts: Array
) -> None:
    """For a plain sum or product, NumPy's own running total is the best first guess."""
    forms = {_FOLDS.fullmatch(i.opcode) and i.name == "mul" for _, i, _ in chain}
    if len(forms) != 1 or None in forms or starts.dtype.kind != "f":
        return
    terms: Array = np.empty((len(starts), len(chain), *starts.shape[1:]), starts.dtype)
    for number, (node, instruction, passed) in enumerate(chain):
        if instruction.name == "fma" and passed != 2:
            return
        frame, values = Frame(rehearsal, rehearsal.lanes, {}, set()), rehearsal.values
        frame.update((register, values[n]) for register, n in node.reads.items() if n in values)
        first, *second = (
            typed_reader(source, starts.dtype)(frame)
            for position, source in enumerate(instruction.sources)
            if position != passed
        )
        terms[:, number] = by_turn(odd_product(first, *second) if second else first)
    ufunc = np.multiply if forms == {True} else np.add
    terms = terms.reshape(-1, *starts.shape[1:])
    terms[:1] = ufunc(starts[:1], terms[:1])
    starts[1:] = running(ufunc, terms)[len(chain) - 1 : -1 : len(chain)]
