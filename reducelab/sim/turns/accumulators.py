"""Sort a loop's carried registers into groups that can be worked out one after another."""

from functools import lru_cache
from typing import NamedTuple

from reducelab.sim.ptx.syntax import Instruction, Register
from reducelab.sim.turns.body import Body, Node
from reducelab.sim.turns.recurrence import Guesser, guesser


class Accumulators(NamedTuple):
    """Carried registers that feed one another. Usually there is just one."""

    registers: list[str]
    after: frozenset[str]
    """All the carried registers that they depend on, through any number of turns."""
    before_cycle: list[Node]
    cycle: list[Node]
    """What their next values are computed by: without using them, and using them."""
    guessers: list[Guesser]
    chain: list[tuple[Node, Instruction, int]]
    """If each instruction just passes one value on to the next: which operand that value is."""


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
            Accumulators(registers, after, rest, cycle, guessers, _chain(registers, cycle))
        )
    return groups


def guesser_for(register: str, cycle: list[Node]) -> Guesser:
    users = [node for node in cycle if register in node.reads.values()]
    return guesser(*([n.instruction for n in nodes if n.instruction] for nodes in (cycle, users)))


def _chain(registers: list[str], cycle: list[Node]) -> list[tuple[Node, Instruction, int]]:
    links, passed, earlier = [], registers[0], set[str]()
    for node in cycle:
        if len(registers) > 1 or not node.instruction or len(node.writes) != 1:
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
