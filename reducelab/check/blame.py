"""The lines to quote for a wrong answer. The PTX's dataflow and experiments choose them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tree_sitter import Node

from reducelab.compiler.cpp import syntax
from reducelab.findings import Finding
from reducelab.harness.program import Program
from reducelab.sim.ptx.value_path import ValuePath, value_path

MOST_LINES = 3
_CONTROL = ("for_statement", "while_statement", "do_statement", "if_statement")


def placed(finding: Finding, program: Program) -> Finding:
    """A finding with no line is put at the kernel itself."""
    if finding.lines:
        return finding
    name = program.kernel.partition("<")[0]
    kernels = program.file.source.definitions
    return replace(finding, lines=tuple(each.line for each in kernels if each.name == name))


def path_of(program: Program, *, optimised: bool = True) -> ValuePath:
    """The lines that carry the input to the output. The optimiser moves constants from theirs."""
    source, out = program.bindings.index("in"), program.bindings.index("out")
    unit = replace(program.unit(), optimised=optimised)
    return value_path(program.instructions(unit), [source], [out])


def first_few(*groups: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(line for group in groups for line in group if line))[:MOST_LINES]


def with_control(program: Program, lines: Iterable[int]) -> Iterator[int]:
    """Each line, and then the loop or branch that decides who runs it.

    The compiler unrolls loops and folds branches away, so those come from the syntax tree.
    """
    statements = [
        node
        for item in syntax.items(program.file.source.device_code)
        for node in _descendants(item)
        if node.type in _CONTROL
    ]
    for line in lines:
        yield line
        around = [n for n in statements if n.start_point[0] < line - 1 <= n.end_point[0]]
        if around:
            condition = around[-1].child_by_field_name("condition") or around[-1]
            yield condition.start_point[0] + 1


def feeding(program: Program, lines: Iterable[int]) -> list[int]:
    """The lines that compute what these lines use, nearest first."""
    instructions, wanted = program.instructions().instructions, set(lines)
    registers = {name for each in instructions if each.place.line in wanted for name in each.reads}
    found = []
    for each in reversed(instructions):
        if not registers.isdisjoint(each.writes) and "param" not in each.modifiers:
            registers.update(each.reads)
            found += [] if each.name == "cvta" else [each.place.line]
    return found


def _descendants(node: Node) -> Iterator[Node]:
    """Outer nodes first."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += node.named_children
