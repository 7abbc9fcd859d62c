"""What `check` gives back: a verdict that can show itself."""

from typing import Any

from reducelab.check.verdict import Verdict
from reducelab.findings import Finding
from reducelab.harness.program import Program
from reducelab.report.findings import findings_lines, printed_lines
from reducelab.report.text import Line, paragraph, sections, to_html, to_plain


class CheckReport:
    """It prints as the command does, in a terminal or a notebook."""

    def __init__(self, verdict: Verdict) -> None:
        self.verdict = verdict

    @property
    def ok(self) -> bool:
        return self.verdict.ok

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.verdict.findings

    def to_dict(self) -> dict[str, Any]:
        return self.verdict.to_dict()

    def lines(self) -> list[Line]:
        source = self.verdict.file.source
        return sections(
            printed_lines(self.verdict.printed),
            findings_lines(self.findings, str(source.path), source.text),
            _summary(self.verdict),
        )

    def __repr__(self) -> str:
        return to_plain(self.lines())

    def _repr_html_(self) -> str:
        return to_html(self.lines())


def launch_words(program: Program) -> str:
    """Such as `sum of f32, block=128 per_thread=2`, in the launch line's terms."""
    words = [f"{program.op.name} of {program.op.dtype.name}, block={program.block}"]
    if program.per_thread != 1:
        words.append(f"per_thread={program.per_thread}")
    if program.grid is not None:
        words.append(f"grid={program.grid}")
    return " ".join([*words, f"output={program.output}"])


def _exercise_number(text: str) -> int | None:
    """Many a starter is right and safe, and is yet no answer."""
    if "// Exercise " not in text:
        return None
    from reducelab.classroom.matching import heading_of

    heading = heading_of(text)
    return heading.number if heading and "Leave the next line as it is" in text else None


def _summary(verdict: Verdict) -> list[Line]:
    name, count = verdict.file.title, len(verdict.findings)
    if verdict.program is None:
        return paragraph(f"{name} does not compile.", "bad")
    if verdict.ok and (number := _exercise_number(verdict.file.source.text)):
        command = f"`reducelab exercise check {number}`"
        lines = paragraph(f"{name} shows no bug, but only {command} says if it passes.", "warning")
    elif verdict.ok:
        lines = paragraph(f"{name}: no fault found.", "good")
    elif all(finding.kind == "unsupported" for finding in verdict.findings):
        lines = paragraph(f"{name} cannot be judged.", "warning")
    else:
        lines = paragraph(f"{name}: {count} fault{'s' * (count != 1)} found.", "bad")
    sizes = f"from 1 to {verdict.largest_n:,}" if verdict.largest_n > 1 else "= 1"
    launches = f"{verdict.launches} simulated launch{'es' * (verdict.launches != 1)}"
    tried = f"Tried {verdict.program.kernel} as a {launch_words(verdict.program)}"
    for text in (f"{tried}: {launches}, with n {sizes}.", *verdict.notes):
        lines += paragraph(text, "quiet")
    return lines
