"""Mark one file: `check` judges its answer and its safety, and then its technique is measured.

This runs in a child process.
"""

import math
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reducelab.check.checker import check_program
from reducelab.check.merging import causes, merge
from reducelab.check.probes import Promise, lap
from reducelab.check.work_budget import WorkBudget
from reducelab.classroom.mark import Mark, MarkRequest, Status
from reducelab.classroom.measuring import measure, measured_shapes
from reducelab.classroom.pack import Exercise
from reducelab.classroom.program import exercise_op, set_up
from reducelab.compiler.cpp.launch_line import parse_launch_line
from reducelab.compiler.cpp.source import source_from_text
from reducelab.compiler.cpp.syntax import without_comments
from reducelab.compiler.files import decode
from reducelab.compiler.ptx import compile_ptx
from reducelab.devices.card import load_card
from reducelab.errors import CompileError, ReducelabError
from reducelab.findings import Finding
from reducelab.formula.ops import Op
from reducelab.harness.program import Program

MOST_FINDINGS = 5
LONGEST_MESSAGE = 1000
LONGEST_PRINTED = 2_000
BUDGET = WorkBudget(
    essentials=1_500_000, extras=0, dearest_launch=600_000, diagnosis=50_000, stop_when_wrong=True
)

_INSTRUCTION = re.compile(r"^[ \t{]*([@a-z].*;)", re.MULTILINE)
_NAME = re.compile(r"\b_Z\w+|\b\w+_param_")


def judge(request: MarkRequest, empty_folder: Path) -> Mark:
    """The file is compiled as if it lay in `empty_folder`, with only the request's headers by it.

    It raises ReducelabError only if the exercise is at fault.
    """
    exercise, op = request.exercise, exercise_op(request.exercise)
    try:
        text = decode(request.code, Path(exercise.file_name))
        if not text.strip():
            return Mark("missing", "The file is empty.")
        mark = _edited_launch_line(exercise, text) or _judge_text(request, op, text, empty_folder)
    except CompileError as error:
        mark = Mark("compile-error", findings=tuple(error.findings))
    except ReducelabError as error:
        mark = Mark("refused", str(error).replace(str(empty_folder), ".")[:LONGEST_MESSAGE])
    findings = tuple(map(_for_students, mark.findings[:MOST_FINDINGS]))
    return replace(mark, findings=findings)


def _bare(text: str) -> bytes:
    return b"".join(without_comments(text.encode()).split())


def _edited_launch_line(exercise: Exercise, text: str) -> Mark | None:
    try:
        if parse_launch_line(text, exercise.file_name) == exercise.launch:
            return None
        problem = "The launch line has been changed or removed."
    except ReducelabError as error:
        problem = f"The launch line has been changed ({str(error)[:LONGEST_MESSAGE]})."
    advice = f"It is part of the exercise, so put it back:\n{exercise.launch_line}"
    return Mark("launch-line", f"{problem} {advice}")


def _judge_text(request: MarkRequest, op: Op, text: str, folder: Path) -> Mark:
    source = source_from_text(text, folder / request.exercise.file_name, confined=True)
    headers = dict(request.headers)
    program = set_up(request.exercise, op, source, headers)
    # Feedback shows right answers. One input depends on the code, so they cannot be pasted in.
    seed = zlib.crc32(b"".join(map(_bare, [text, *headers.values()])))
    mark = _mark(request.exercise, program, seed)
    if not mark.passed:
        with suppress(ReducelabError):  # a starter need not compile
            starter = set_up(
                request.exercise, op, source_from_text(request.exercise.starter, source.path), {}
            )
            return replace(mark, untouched=_instructions(program) == _instructions(starter))
    return mark


def _instructions(program: Program) -> list[str]:
    """What it compiles to, less all that comments, spacing and the choice of names can change."""
    ptx = compile_ptx(program.unit()).text
    return [_NAME.sub("", each) for each in _INSTRUCTION.findall(ptx)]


def _mark(exercise: Exercise, program: Program, seed: int) -> Mark:
    card = load_card(exercise.card)
    shapes = measured_shapes(exercise, program, card)
    # A fixed grid must loop for as long as there is input, not just up to the measured size.
    budget = replace(BUDGET, largest_n=math.prod(shapes[0]) + lap(program, card) + 3)
    verdict = check_program(program, budget, Promise(exercise.sizes, exercise.values), card=card)
    if not verdict.ok:
        mark = _faulty(verdict.findings, right=verdict.answers_right)
        return replace(mark, printed=verdict.printed[:LONGEST_PRINTED])
    marks = []
    for shape in shapes:
        done, spends = measure(exercise, verdict.program or program, card, shape, seed)
        measured_on = " x ".join(f"{size:,}" for size in shape) + " elements"
        if exercise.is_contest:
            measured_on += f", with time modelled for the {card.name}"
        if done.findings:
            right = bool(done.answers) and all(f.kind != "wrong-result" for f in done.findings)
            mark = _faulty(merge([], causes(done.findings)), right=right)
        else:
            status: Status = "passed" if all(each.within for each in spends) else "over-budget"
            mark = Mark(status, spends=spends, measured_on=measured_on)
        marks.append(replace(mark, printed=done.outcomes[0].printed[:LONGEST_PRINTED]))
        if not mark.passed:
            return marks[-1]
    return marks[0]


def _faulty(findings: Sequence[Finding], *, right: bool) -> Mark:
    if all(finding.kind == "unsupported" for finding in findings):
        return Mark("unsupported", findings=tuple(findings))
    return Mark("unsafe" if right else "wrong", findings=tuple(findings))


def _for_students(finding: Finding) -> Finding:
    """Bounded in size, and with no advice to change the launch line."""
    message, fix = finding.message[:LONGEST_MESSAGE], finding.fix
    if finding.details.get("too_slow"):
        message += ": too few threads share the work"
    if "launch line" in fix or "reducelab:" in fix:
        fix = ""
    return replace(finding, lines=finding.lines[:8], message=message, fix=fix, details={})
