"""Judge one file: its answer, then its safety, then its technique. This runs in a child process."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reducelab.check.merging import causes, merge
from reducelab.classroom.cases import cases, longer_cases, measured_cases
from reducelab.classroom.mark import Job, Mark
from reducelab.classroom.pack import Exercise
from reducelab.classroom.program import exercise_op, set_up
from reducelab.classroom.trials import Trials
from reducelab.compiler.cpp.launch_line import parse_launch_line
from reducelab.compiler.cpp.source import source_from_text
from reducelab.compiler.cpp.syntax import without_comments
from reducelab.compiler.files import decode
from reducelab.compiler.ptx import compile_ptx
from reducelab.errors import CompileError, ReducelabError
from reducelab.findings import Finding
from reducelab.formula.ops import Op
from reducelab.harness.program import Program

MOST_FINDINGS = 5
LONGEST_MESSAGE = 1000

_INSTRUCTION = re.compile(r"^[ \t{]*([@a-z].*;)", re.MULTILINE)
_NAME = re.compile(r"\b_Z\w+|\b\w+_param_")


def judge(job: Job, empty_folder: Path) -> Mark:
    """The file is compiled as if it lay in `empty_folder`, with only the job's headers by it.

    It raises ReducelabError only if the exercise is at fault.
    """
    exercise, op = job.exercise, exercise_op(job.exercise)
    try:
        text = decode(job.code, Path(exercise.file_name))
        if not text.strip():
            return Mark("missing", "The file is empty.")
        mark = _edited_launch_line(exercise, text) or _judge_text(job, op, text, empty_folder)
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


def _judge_text(job: Job, op: Op, text: str, folder: Path) -> Mark:
    source = source_from_text(text, folder / job.exercise.file_name, confined=True)
    headers = dict(job.headers)
    program = set_up(job.exercise, op, source, headers)
    # Feedback shows right answers. One input depends on the code, so they cannot be pasted in.
    seed = zlib.crc32(b"".join(map(_bare, [text, *headers.values()])))
    trials = Trials(job.exercise, program)
    mark = replace(_try(job.exercise, program, trials, seed), printed=trials.printed)
    if not mark.passed:
        with suppress(ReducelabError):  # a starter need not compile
            starter = set_up(
                job.exercise, op, source_from_text(job.exercise.starter, source.path), {}
            )
            return replace(mark, untouched=_instructions(program) == _instructions(starter))
    return mark


def _instructions(program: Program) -> list[str]:
    """What it compiles to, less all that comments, spacing and the choice of names can change."""
    ptx = compile_ptx(program.unit()).text
    return [_NAME.sub("", each) for each in _INSTRUCTION.findall(ptx)]


def _try(exercise: Exercise, program: Program, trials: Trials, seed: int) -> Mark:
    findings: list[Finding] = []
    for case in cases(exercise, program):
        findings = _with(findings, trials.check(case))
        if not trials.right:
            return _faulty(findings, right=False)
    passes = []
    for case in measured_cases(exercise, program, seed):
        found, spends = trials.measure(case)
        if findings := _with(findings, found):
            return _faulty(findings, right=trials.right)
        measured_on = " x ".join(f"{size:,}" for size in case.data.shape) + " elements"
        if exercise.is_contest:
            measured_on += f", with time modelled for the {trials.card.name}"
        if not all(each.within for each in spends):
            return Mark("over-budget", spends=spends, measured_on=measured_on)
        passes.append(Mark("passed", spends=spends, measured_on=measured_on))
    # Last, since a serial loop would run out of work on them, and lose the credit for its answer.
    for case in longer_cases(exercise, program):
        if findings := _with([], trials.check(case)):
            return _faulty(findings, right=trials.right)
    return passes[0]


def _with(known: Sequence[Finding], new: Sequence[Finding]) -> list[Finding]:
    return causes(merge(known, causes(new)))


def _faulty(findings: Sequence[Finding], *, right: bool) -> Mark:
    if all(finding.kind == "unsupported" for finding in findings):
        return Mark("unsupported", findings=tuple(findings))
    return Mark("unsafe" if right else "wrong", findings=tuple(findings))


def _for_students(finding: Finding) -> Finding:
    """Bounded in size, and with no advice to change the launch line."""
    message, fix = finding.message[:LONGEST_MESSAGE], finding.fix
    if finding.kind == "hang" and not finding.details.get("proven"):
        message += ": the loop is endless, or too few threads share its work"
    if "launch line" in fix or "reducelab:" in fix:
        fix = ""
    return replace(finding, lines=finding.lines[:8], message=message, fix=fix, details={})
