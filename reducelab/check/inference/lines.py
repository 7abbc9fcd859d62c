"""Spell a reading as a launch line, as simply as a person would write it."""

import re
from dataclasses import replace

from reducelab.check.inference.grids import FEW_BLOCKS, TILES
from reducelab.check.inference.reading import Reading, covering
from reducelab.check.inference.subject import Subject
from reducelab.compiler.cpp.launch_line import UNKNOWN, Extents, LaunchLine
from reducelab.harness.settings import Settings

_OP = re.compile(r"(\w+) = (sum|prod|min|max|l1|l2_square)\((\w+)\[\w+\]\)")


def launch_line(subject: Subject, reading: Reading, settings: Settings) -> LaunchLine:
    values = {name: str(value) for name, value in reading.values.items()} | dict(reading.tied)
    computes, output = reading.computes, reading.output
    if settings.op is None and settings.computes is None:
        values |= _lengths(subject, reading)
        computes = computes or UNKNOWN
    else:
        single = (name for name, shape in reading.shapes.items() if shape == (1,))
        output = "total" if any(map(subject.is_written, single)) else None
    shapes = set(re.findall(r"\[(.*?)\]", computes or ""))
    if computes and len(shapes) == 1 and (count := shapes.pop()).isdigit():
        name = "count" if "n" in subject.parameters else "n"  # for a whole array's probes
        computes, values[name] = computes.replace(f"[{count}]", f"[{name}]"), count
    line = LaunchLine(
        computes=computes,
        block=_extents(reading.block),
        grid=None if settings.per_thread else _extents(reading.grid),
        shared=_extents((reading.shared or "0",)),
        output=output,
        values=tuple(values.items()),
    )
    flat = not computes or re.findall(r"\[(.*?)\]", computes) == list(reading.sizes)
    if len(reading.sizes) != 1 or reading.multiple_of or not flat:
        return line
    return _as_an_op(subject, _with_usual_grid(line, reading), reading)


def _lengths(subject: Subject, reading: Reading) -> dict[str, str]:
    """Those that the formula does not give. A launch line counts a float4 as one."""
    formula, lengths = reading.computes or "", {}
    for name, length in reading.lengths.items():
        is_result = re.search(rf"(^|; ){name} =", formula)
        usual = reading.output != "total" or length == "1"
        usual &= name not in reading.partials or length == " * ".join(reading.grid)
        if not re.search(rf"\b{name}\b(?!\()", formula) or (is_result and not usual):
            width = subject.parameters[name].itemsize // subject.element(name).itemsize
            lengths[name] = covering(length, max(width, 1))
    return lengths


def _extents(texts: Extents) -> int | Extents:
    return int(texts[0]) if len(texts) == 1 and texts[0].isdigit() else texts


def _with_usual_grid(line: LaunchLine, reading: Reading) -> LaunchLine:
    """A grid that covers a whole array needs no arithmetic."""
    ((name, size),) = reading.sizes.items()
    if not isinstance(line.block, int) or len(reading.grid) > 1 or not line.grid:
        return line
    if reading.grid[0] == f"min({covering(name, TILES * line.block)}, {FEW_BLOCKS} * sms)":
        return replace(line, grid="card", per_thread=TILES)
    tile = size // max(reading.product(reading.grid), 1)
    if not tile or tile % line.block:
        return line
    tried = (1, tile, tile + 1, 2**31 - 1)
    if any(reading.product(reading.grid, {name: n}) != -(-n // tile) for n in tried):
        return line
    return replace(line, grid=None, per_thread=tile // line.block if tile > line.block else None)


def _as_an_op(subject: Subject, line: LaunchLine, reading: Reading) -> LaunchLine:
    """With `op`, where the PTX alone tells the input from the result. `trace` can shrink that."""
    found, arrays = _OP.fullmatch(line.computes or ""), list(subject.arrays)
    if not found or line.values or len(arrays) != 2:
        return line
    result, op, source = found.groups()
    in_order = arrays == [source, result]
    if not in_order and (subject.is_written(source) or not subject.is_written(result)):
        return line
    if any(subject.parameters[name].width > 1 for name in arrays):
        return line
    usual = line.shared == reading.threads * subject.element(result).itemsize
    return replace(line, op=op, computes=None, shared=None if usual else line.shared)
