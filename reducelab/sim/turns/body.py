"""One turn of a loop as straight-line code, in which every value has a name of its own.

A branch becomes a condition on what follows it, and where paths meet a value is chosen. So the
turn can be run for any number of lanes with no scheduler, and one part of it without the rest.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, reduce

import numpy as np

from reducelab.sim.frame import Frame
from reducelab.sim.lanes import Value, choose
from reducelab.sim.operands import Step
from reducelab.sim.ptx.dataflow import CLOCKS, LOADS, Dataflow
from reducelab.sim.ptx.flow import BasicBlock, instructions_in
from reducelab.sim.ptx.syntax import Instruction, Symbol, leaves
from reducelab.sim.split import cast, plain
from reducelab.sim.steps import code_of

ALWAYS = "always"
"""The name of the condition that holds in every lane."""
_MAX_INSTRUCTIONS = 2000


@dataclass(eq=False)
class Node:
    step: Step
    reads: dict[str, str]
    writes: dict[str, str]
    """From the step's names for its registers to the names of their values."""
    instruction: Instruction | None = None
    when: str = ALWAYS
    """For an access to memory: the condition under which it is made."""


class Body:
    """A register's own name stands for its value at the start of the turn."""

    def __init__(self, turn: BasicBlock, dataflow: Dataflow) -> None:
        self.nodes: list[Node] = []
        self.entered: dict[BasicBlock, str] = {}
        self.taken: dict[BasicBlock, str] = {}
        self.exits: dict[BasicBlock, str] = {}
        """Conditions: a lane runs the block, takes its branch, or leaves the loop from it."""
        self._numbers = itertools.count()
        names = self._flatten(turn, dataflow)
        self.carried = {name: names[name] for name in sorted(turn.live) if names[name] != name}
        """The registers that a turn changes, and their values at its end."""
        self.producers = {name: node for node in self.nodes for name in node.writes.values()}
        used = {name for node in self.nodes for name in node.reads.values()}
        self.inputs = used.union(self.carried, self.carried.values()) - {*self.producers, ALWAYS}
        self._origins = {name: frozenset([name]) for name in self.carried}
        for node in self.nodes:
            origins = self.origins([*node.reads.values(), node.when])
            self._origins.update(dict.fromkeys(node.writes.values(), origins))
        self.ancestors = cache(self._ancestors)

    def origins(self, names: Iterable[str]) -> frozenset[str]:
        """The carried registers that these values depend on, within one turn."""
        return frozenset[str]().union(*(self._origins.get(name, ()) for name in names))

    def _ancestors(self, *names: str) -> list[Node]:
        """The nodes that it takes to compute these values, in order."""
        wanted, found = set(names), []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.writes.values()):
                wanted.update(node.reads.values(), [node.when])
                found.append(node)
        return found[::-1]

    def _flatten(self, turn: BasicBlock, dataflow: Dataflow) -> dict[str, str]:
        ways_in: dict[BasicBlock, list[tuple[str, dict[str, str]]]] = defaultdict(list)
        ways_in[turn.loop[0]].append((ALWAYS, {name: name for name in turn.live}))
        for block in (*turn.loop, turn):
            ways = ways_in.pop(block)
            names = {name: self._merged(name, ways) for name in sorted(block.live)}
            # Nobody leaves in the turns that count, so all come here unless some jump past.
            when = reduce(self._either, (way for way, _ in ways)) if ways_in else ALWAYS
            self.entered[block] = when
            if block is turn:
                break
            code = code_of(block, dataflow)
            for step, instruction, _, _ in code.steps:
                self._add(step, instruction, names, when)
            conditions = [when]
            if code.ending and (guard := code.ending.guard):
                tests = (_and, _and_not)[:: -1 if guard.negated else 1]
                conditions = [self._derive(test, when, names[guard.name]) for test in tests]
                self.taken[block] = conditions[0]
            for successor, condition in zip(block.successors, conditions, strict=True):
                if successor is turn or successor in turn.loop:
                    ways_in[successor].append((condition, names))
                else:
                    self.exits[block] = condition
        return names

    def _add(self, step: Step, instruction: Instruction, names: dict[str, str], when: str) -> None:
        reads = {name: names[name] for name in instruction.reads}
        reads |= {symbol: symbol for symbol in _symbols(instruction)}
        writes = {name: f"{name}'{next(self._numbers)}" for name in instruction.writes}
        names.update(writes)
        self.nodes.append(
            Node(step, reads, writes, instruction, when if instruction.address else ALWAYS)
        )

    def _derive(self, function: Callable[..., Value], *operands: str) -> str:
        def step(frame: Frame) -> None:
            frame[name] = function(*(frame[operand] for operand in operands))

        name = f"'{next(self._numbers)}"
        self.nodes.append(Node(step, {each: each for each in operands}, {name: name}))
        return name

    def _either(self, one: str, other: str) -> str:
        return self._derive(np.logical_or, one, other)

    def _merged(self, register: str, ways: list[tuple[str, dict[str, str]]]) -> str:
        value = ways[0][1][register]
        for condition, names in ways[1:]:
            if names[register] != value:
                value = self._derive(_select, condition, names[register], value)
        return value


def _and(a: Value, b: Value) -> Value:
    return a & b


def _and_not(a: Value, b: Value) -> Value:
    return a & ~b


def _select(condition: Value, chosen: Value, other: Value) -> Value:
    if condition.ndim == 0:
        return chosen if condition else other
    other = plain(other)
    return choose(condition, cast(chosen, other.dtype), other)


def _symbols(instruction: Instruction) -> list[str]:
    found = (leaf for source in instruction.sources for leaf in leaves(source))
    return [leaf.name for leaf in found if isinstance(leaf, Symbol)]


@lru_cache(maxsize=256)
def body_of(turn: BasicBlock, dataflow: Dataflow) -> Body | None:
    """None for a loop that holds another, or in which threads meet, print or look at the clock."""
    inside, members = instructions_in(turn.loop), {*turn.loop, turn}
    forward = all(s.index > b.index for b in turn.loop for s in b.successors if s in members)
    entered = {turn.loop[0]}.union(*(block.successors for block in turn.loop))
    if not forward or not members <= entered or len(inside) > _MAX_INSTRUCTIONS:
        return None
    for block in turn.loop:
        code = code_of(block, dataflow)
        if code.ending and code.ending.name != "bra":
            return None
        for _, instruction, is_arithmetic, _ in code.steps:
            if not (is_arithmetic or instruction.name in (*LOADS, "st", "atom")):
                return None
            if not set(CLOCKS).isdisjoint(_symbols(instruction)):
                return None
    return Body(turn, dataflow)
