"""Lines to blame that no instruction comes from, and so are looked for in the text."""

import itertools
import re
from dataclasses import replace

from reducelab.check.witness import MOST_LINES, Witness
from reducelab.findings import Finding
from reducelab.harness.program import Program

_CONSTANT = r"(?:\w+\(|\(\w+\))?-?(?:[\d.][\w.+-]*|[A-Z][A-Z_]+)|[-\w:]*numeric_limits<[^;]*\(\)"
_IDENTITY = re.compile(rf"(?<![=!<>+*/:-])[=:]\s*(?:{_CONSTANT})\s*[;),]|\w\{{(?:{_CONSTANT})?\}}")
_ASSIGNED = re.compile(r"(\w+)\s*(?:\[[^=]*\]\s*)?[-+*]?=(?!=)")
_COMPARED_OR_UPDATED = re.compile(r"\]\s*[<>]=?\s*(\w+)|(\w+)\s*[<>]=?\s*\w+\[|\(\s*&\s*(\w+)")
_NOT_VALUES = re.compile(r"//.*|\bfor\s*\([^;]*;[^;]*;[^)]*\)")
_LOOP = re.compile(r"\b(?:for|while)\s*\(|\bdo\b")
_FUNCTION = re.compile(r"__global__|__device__")

Rows = list[tuple[int, str]]


def placed(finding: Finding, program: Program) -> Finding:
    """A hang is put at its loop's head, and a finding with no line at the kernel itself."""
    if not finding.lines:
        name = program.kernel.partition("<")[0]
        kernels = program.file.source.definitions
        return replace(finding, lines=tuple(each.line for each in kernels if each.name == name))
    if finding.kind == "hang":  # the compiler drops a test that is always true
        return replace(finding, lines=(_loop_head(program, finding.lines[0]),))
    return finding


def identity_lines(program: Program, witness: Witness) -> tuple[int, ...]:
    """Where a constant goes into a variable that the input reaches, nearest the load first."""
    loads = witness.lines("loads")
    first = min(loads, default=0)
    rows = [(number, _NOT_VALUES.sub("", row)) for number, row in _function_round(program, first)]
    carriers: set[str] = set()

    def carries(row: str) -> bool:
        return not carriers.isdisjoint(re.findall(r"\w+", row))

    for number, row in rows:
        if number in loads or carries(row):
            carriers.update(_ASSIGNED.findall(row), map("".join, _COMPARED_OR_UPDATED.findall(row)))
    lines = [n for n, row in rows if (n in loads or carries(row)) and _IDENTITY.search(row)]
    return tuple(sorted(lines, key=lambda line: abs(line - first))[:MOST_LINES]) or loads


def _loop_head(program: Program, line: int) -> int:
    """The `for`, `while` or `do` of the innermost loop that holds `line`, if one is in sight."""
    depth, just_above_a_body = 0, True
    for number, whole_row in reversed(_function_round(program, line)):
        row = whole_row.partition("//")[0].strip()
        if number == line and _LOOP.search(row):
            break
        if number < line and row:
            depth += row.count("}") - row.count("{")
            holds_it = depth < 0 or (just_above_a_body and row.endswith((")", "do")))
            if holds_it and _LOOP.search(row):
                return number
            depth, just_above_a_body = max(depth, 0), holds_it
    return line


def _function_round(program: Program, line: int) -> Rows:
    """The numbered lines of the function that `line` is in."""
    rows = list(enumerate(program.file.source.device_code.split("\n"), 1))
    start = max((number for number, row in rows[:line] if _FUNCTION.search(row)), default=1)
    rest = itertools.takewhile(lambda each: not _FUNCTION.search(each[1]), rows[line:])
    return [*rows[start - 1 : line], *rest]
