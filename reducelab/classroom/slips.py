"""Beginners' slips whose symptom misleads. Each is named in place of the general advice."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reducelab.compiler.cpp.syntax import bare_code
from reducelab.compiler.ptx import compile_ptx
from reducelab.devices.card import WARP, Card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.findings import Finding
from reducelab.harness.case import attempt, case_for
from reducelab.harness.program import Program
from reducelab.sim.events import Access, Observer
from reducelab.sim.lanes import Value
from reducelab.sim.ptx.syntax import Instruction

_NOT_CALLED = re.compile(r"\b(__syncthreads|__syncwarp|__threadfence\w*)\s*;")
_ARRAY = re.compile(r"[;{}]\s*(?:(?!else|return|do|__shared__)[\w:]+\s+)+(\w+)\s*\[[^\]]+\]\s*[;=]")
_OWN_LANE = re.compile(r"the mask (0x[0-9a-f]+), which leaves out its own lane")
_NUMBER = re.compile(r"\b0[xX][0-9a-fA-F]+|\b[1-9]\d*")
_UPDATE = re.compile(r"(\w+)\s*\[\s*([\w.]+)\s*\][^;]*=[^;]*\b\1\s*\[\s*\2\s*\+\s*(\w+)\s*\]")


def with_slips_named(
    findings: tuple[Finding, ...], program: Program, card: Card
) -> Iterator[Finding]:
    code = bare_code(program.file.source.device_code.encode()).decode(errors="replace")
    advised = set()
    for finding in findings:
        named = (
            _barrier_not_called(finding, code)
            or _array_not_shared(finding, code, program)
            or _short_mask(finding, code)
            or _unguarded_update(finding, code)
            or _zero_over_zero(finding, program, card)
        )
        if not named or named.why not in advised:
            yield named or finding
        advised.add(named.why if named else "")


def _line_at(code: str, offset: int) -> int:
    return code.count("\n", 0, offset) + 1


def _quoted(finding: Finding, code: str) -> str:
    rows = code.split("\n")
    return "\n".join(rows[line - 1][:500] for line in finding.lines if line <= len(rows))


def _barrier_not_called(finding: Finding, code: str) -> Finding | None:
    if finding.kind != "race" or not (found := _NOT_CALLED.search(code)):
        return None
    return replace(
        finding,
        lines=(_line_at(code, found.start()), *finding.lines),
        why=f"`{found[1]};` lacks its parentheses, so it names the function and does not call it.",
        fix=f"Write {found[1]}();",
    )


def _array_not_shared(finding: Finding, code: str, program: Program) -> Finding | None:
    """A barrier in a kernel that has an array for each thread, and none for the block."""
    if finding.kind not in ("wrong-result", "uninitialized") or "__syncthreads" not in code:
        return None
    ptx = compile_ptx(program.unit()).text
    if "__shared__" in code or ".local" not in ptx or not (found := _ARRAY.search(code)):
        return None
    return replace(
        finding,
        lines=(_line_at(code, found.start(1)),),
        message=finding.message.partition(": ")[0],
        why=f"`{found[1]}` lacks __shared__, so each thread has an array of its own, and never "
        "sees what the others store.",
        fix=f"Put __shared__ at the start of the declaration of `{found[1]}`.",
    )


def _short_mask(finding: Finding, code: str) -> Finding | None:
    if not (found := _OWN_LANE.search(finding.message)):
        return None
    mask = int(found[1], 16)
    if mask not in [int(each, 0) for each in _NUMBER.findall(_quoted(finding, code))]:
        return None
    return replace(
        finding,
        why=f"A mask has one bit for each lane. {mask:#x} names only {mask.bit_count()} lanes, "
        f"and a warp has {WARP}.",
        fix=f"To name all {WARP}, write 0xffffffff, with eight f's.",
    )


def _unguarded_update(finding: Finding, code: str) -> Finding | None:
    in_one_statement = len(set(finding.lines)) == 1 and "Split the statement" in finding.fix
    found = _UPDATE.search(_quoted(finding, code))
    if not (in_one_statement and found and "__syncwarp" in finding.fix):
        return None
    return replace(
        finding,
        why="The read and the write are in one statement, so no barrier before or after it can "
        "come between them. The lane that writes has nothing useful to add at this level.",
        fix=f"Guard each level, so that only lanes below its distance add: `if ({found[2]} < "
        f"{found[3]})` here. Between levels, all 32 lanes must reach a __syncwarp().",
    )


class _FirstNan(Observer):
    """The first access that moves a NaN. If it is a store, the NaN was made in registers."""

    instruction: Instruction | None = None

    def __init__(self, kind: type[np.floating]) -> None:
        self._kind = np.dtype(kind)

    def on_access(self, access: Access, values: list[Value]) -> None:
        for each in map(np.asarray, () if self.instruction else values):
            if each.itemsize == self._kind.itemsize and np.isnan(each.view(self._kind)).any():
                self.instruction = access.instruction


def _zero_over_zero(finding: Finding, program: Program, card: Card) -> Finding | None:
    if finding.kind != "wrong-result" or "as nan" not in finding.message or not finding.n:
        return None
    if not program.whole_array:
        return None
    first = _FirstNan(np.float64 if program.op.dtype.itemsize == 8 else np.float32)
    device = SimulatedDevice(card, count=False, observers=[first])
    attempt(program, case_for(program, (finding.n,)), device, finish_on_host=True)
    store, instructions = first.instruction, list(program.instructions().instructions)
    if not store or store.name != "st" or store not in instructions:
        return None
    wanted = set(store.reads)
    for each in reversed(instructions[: instructions.index(store)]):
        if wanted.isdisjoint(each.writes) or each.name == "ld":
            continue
        if each.name in ("div", "rcp") and {"f32", "f64"} & set(each.modifiers):
            return replace(
                finding,
                lines=tuple(dict.fromkeys(filter(None, (each.place.line, store.place.line)))),
                why="The first NaN that is stored comes from a division here: 0 / 0 is NaN. With "
                "few elements, two empty partial results meet, and their count is 0.",
                fix="Test the divisor first. If both are empty, return either one.",
            )
        wanted.update(each.reads)
    return None
