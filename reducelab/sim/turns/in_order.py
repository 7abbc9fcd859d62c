"""Take an accumulator's own instructions turn by turn, when guessing its values gets nowhere.

Kahan's sum and hashes are like that. The rest of the loop still runs all at once, and these few
instructions become one small Python function, with no scheduler or observer between them.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from reducelab.sim.frame import Frame
from reducelab.sim.instructions.table import operation
from reducelab.sim.lanes import Array, Value
from reducelab.sim.operands import typed_reader
from reducelab.sim.ptx.syntax import Immediate, Register
from reducelab.sim.split import cast
from reducelab.sim.turns.accumulators import is_copy
from reducelab.sim.turns.body import Node

_SIGNS: dict[object, str] = {
    operator.add: " + ",
    operator.sub: " - ",
    operator.mul: " * ",
    operator.truediv: " / ",
}


def in_order(
    cycle: Sequence[Node],
    carried: Mapping[str, str],
    starts: Sequence[Array],
    tables: Mapping[str, Array],
    scratch: Frame,
) -> None:
    """Fill in `starts` from their first rows. `tables` has every value, turn by turn."""
    variables = {name: f"v{number}" for number, name in enumerate(tables)}
    scope: dict[str, Any] = {"cast": cast}

    def named(value: object) -> str:
        scope[name := f"k{len(scope)}"] = value
        return name

    def typed(name: str, dtype: np.dtype) -> str:
        same = tables[name].dtype == dtype
        return variables[name] if same else f"cast({variables[name]}, {named(dtype)})"

    def call(node: Node) -> str:
        found = node.instruction and operation(node.instruction.opcode)
        sources = node.instruction.sources if node.instruction else ()
        results = [tables[name].dtype for name in node.writes.values()]
        if is_copy(node):
            return typed(next(iter(node.reads)), results[0])
        if node.instruction and node.instruction.name == "mov" and len(results) == 1:
            match sources:
                case [Register(name, _, False)]:
                    return typed(node.reads[name], results[0])
        simple = all(
            type(s) is Immediate or (type(s) is Register and not s.negated) for s in sources
        )
        if not (
            found and simple and len(sources) == len(found.inputs) and results == [*found.outputs]
        ):
            arguments = ", ".join(variables[name] for name in node.reads.values())
            return f"{named(_through_a_frame(node, scratch, results))}({arguments})"
        operands = (
            typed(node.reads[s.name], t)
            if type(s) is Register
            else named(typed_reader(s, t)(scratch))
            for s, t in zip(sources, found.inputs, strict=True)
        )
        if found.compute in _SIGNS:  # a sign is quicker than a call
            return _SIGNS[found.compute].join(operands)
        return f"{named(found.compute)}({', '.join(operands)})"

    made = {name for node in cycle for name in node.writes.values()}
    given = [name for name in tables if name not in made and name not in carried]
    state = "".join(f"{variables[name]}, " for name in carried)
    ends = "".join(f"{typed(end, tables[name].dtype)}, " for name, end in carried.items())
    lines = [
        f"def run(turns, {state}):",
        f"  for {''.join(f'{variables[name]}, ' for name in given)} _ in turns:",
        *(f"    yield {variables[name]}" for name in carried),
        *(
            f"    {', '.join(map(variables.__getitem__, n.writes.values()))} = {call(n)}"
            for n in cycle
        ),
        f"    {state} = {ends}",
    ]
    exec("\n".join(lines), scope)  # the text holds only the names that were made up above

    def rows(table: Array) -> Array:
        return table.reshape(-1) if table[0].size == 1 else table  # scalars are quicker

    turns = zip(*(rows(tables[name]) for name in given), range(len(starts[0])), strict=True)
    found = list(scope["run"](turns, *(rows(start)[0].copy() for start in starts)))
    for number, start in enumerate(starts):
        own = found[number :: len(starts)]
        if start[0].size == 1:
            rows(start)[:] = np.fromiter(own, start.dtype)
        else:
            for row, value in zip(start, own, strict=True):
                row[...] = value


def _through_a_frame(node: Node, frame: Frame, types: list[np.dtype]) -> Callable[..., Value]:
    def run(*values: Value) -> Value:
        frame.update(zip(node.reads, values, strict=True))
        node.step(frame)
        results = [cast(frame[name], t) for name, t in zip(node.writes, types, strict=True)]
        return results if len(results) > 1 else results[0]

    return run
