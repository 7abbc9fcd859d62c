"""Sort a loop's carried registers into groups that can be worked out one after another."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from reducelab.sim.lanes import Value
from reducelab.sim.ptx.syntax import Instruction, Register
from reducelab.sim.turns.body import Body, Node, derived, needed_for
from reducelab.sim.turns.recurrence import Guesser, guesser

Chain = list[tuple[Node, Instruction | None, int]]
"""Nodes that each just pass one value on, and which operand that value is.

One with no instruction copies the value, or picks between two ways that it may have come.
"""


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


@lru_cache(maxsize=32)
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
        cycle = [node for node in nodes if not body.origins([node]).isdisjoint(registers)]
        guessers = [guesser_for(name, cycle) for name in registers]
        rest = [node for node in nodes if body.origins([node]).isdisjoint(registers)]
        groups.append(
            Accumulators(registers, after, rest, cycle, guessers, chain_of(registers, cycle))
        )
    return groups


def narrowed(body: Body, group: Accumulators, values: dict[str, Value]) -> Accumulators:
    """The group without the paths that no lane takes, such as an inner loop's early exits."""
    decided = {}
    for node in group.cycle:
        if node.choice and body.origins(node.choice[:1]).isdisjoint(group.registers):
            condition = values[node.choice[0]]
            if (holding := np.count_nonzero(condition)) in (0, condition.size):
                decided[node] = node.choice[1 if holding else 2]
    if not decided:
        return group
    cycle = [
        derived(next(iter(node.writes.values())), _same, decided[node]) if node in decided else node
        for node in group.cycle
    ]
    cycle = needed_for([body.carried[name] for name in group.registers], cycle)
    return group._replace(cycle=cycle, chain=chain_of(group.registers, cycle))


def _same(value: Value) -> Value:
    return value


def is_copy(node: Node) -> bool:
    return not node.instruction and len(node.reads) == 1


def guesser_for(register: str, cycle: list[Node]) -> Guesser:
    users = [node for node in cycle if register in node.reads.values()]
    return guesser(*([n.instruction for n in nodes if n.instruction] for nodes in (cycle, users)))


def chain_of(registers: list[str], cycle: list[Node]) -> Chain:
    if len(registers) != 1:
        return []
    links: Chain = []
    passed = set(registers)
    for node in cycle:
        if len(node.writes) != 1:
            return []
        if node.choice:
            if node.choice[0] in passed or not passed.issuperset(node.choice[1:]):
                return []
            links.append((node, None, 0))
        elif node.instruction:
            sources = node.instruction.sources
            uses = [isinstance(s, Register) and node.reads[s.name] in passed for s in sources]
            if sum(uses) != 1:
                return []
            moves = node.instruction.name == "mov"
            links.append((node, None if moves else node.instruction, uses.index(True)))
        elif is_copy(node):
            links.append((node, None, 0))
        else:
            return []
        passed.update(node.writes.values())
    return links
