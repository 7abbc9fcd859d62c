"""What the judge decided about a kernel, and about a file of them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from reducelab.check.probes import MILESTONES
from reducelab.compiler.cpp.launch_line import spell
from reducelab.findings import Finding
from reducelab.harness.kernels import KernelFile
from reducelab.harness.program import Program
from reducelab.harness.records import SCHEMA, strict

HOST_CODE = "The file's host code was not run. `reducelab exec` runs it."


@dataclass(frozen=True)
class Verdict:
    file: KernelFile
    program: Program | None
    """With what the judge found out about it. None if it was never launched."""
    findings: tuple[Finding, ...]
    launches: int = 0
    largest_n: int = 0
    work: int = 0
    """What its dearest launch cost the simulator."""
    printed: str = ""
    """The start of what it printed, in the first launch with a fault or else with any output."""
    notes: tuple[str, ...] = ()
    answers_right: bool = False
    """Whether every launch ended with the right answer, whatever other faults it had."""
    kernel: str = ""
    """Its name, for when there is no program to say."""

    @property
    def ok(self) -> bool:
        return not self.findings

    @property
    def faults(self) -> list[Finding]:
        """The findings, less those that say only that it cannot be judged."""
        return [each for each in self.findings if each.kind != "unsupported"]

    @property
    def name(self) -> str:
        return self.kernel or (self.program.kernel if self.program else "")

    @property
    def complete(self) -> bool:
        """Whether it was tried on the largest inputs too."""
        return self.largest_n >= MILESTONES[-1]

    def to_dict(self) -> dict[str, Any]:
        document = {
            "schema": SCHEMA,
            "ok": self.ok,
            "findings": [asdict(finding) for finding in self.findings],
            "name": self.file.name,
            "path": str(self.file.source.path),
            "launch": self.program and _launch_facts(self.program),
            "launches": self.launches,
            "largest_n": self.largest_n,
            "printed": self.printed,
            "notes": self.notes,
        }
        return dict(strict(document))


@dataclass(frozen=True)
class FileVerdict:
    verdicts: tuple[Verdict, ...]
    """One for each kernel, or for each form in which the file launches it."""
    left_out: tuple[tuple[str, str], ...] = ()
    """Each kernel that was not judged, with the reason."""

    @property
    def ok(self) -> bool:
        return all(each.ok for each in self.verdicts)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for _, finding in self.placed_findings())

    @property
    def foremost(self) -> Verdict:
        """The first kernel with a fault, or else with any finding, or else the first."""
        return max(self.verdicts, key=lambda each: (bool(each.faults), not each.ok))

    @property
    def notes(self) -> tuple[str, ...]:
        """What is true of the whole file."""
        return (HOST_CODE,) * any(each.file.source.has_host_code for each in self.verdicts)

    def placed_findings(self) -> list[tuple[Verdict, Finding]]:
        """Faults first. One in a function that several kernels call is given once."""
        first: dict[object, tuple[Verdict, Finding]] = {}
        for verdict in self.verdicts:
            for each in verdict.findings:
                same = each.lines or verdict.name, each.kind != "compile-error" or each.message
                named = replace(each, details=each.details | {"kernel": verdict.name})
                first.setdefault((verdict.file.source.path, each.kind, same), (verdict, named))
        return sorted(first.values(), key=lambda pair: pair[1].kind == "unsupported")

    def to_dict(self) -> dict[str, Any]:
        unjudged: list[dict[str, Any]] = [
            {"name": name, "ok": None, "launch": None, "assumed": [], "answer_checked": False}
            | {"findings": [], "notes": [f"Not judged: {why}."]}
            for name, why in self.left_out
        ]
        document = self.foremost.to_dict() | {
            "ok": self.ok,
            "findings": [asdict(finding) for finding in self.findings],
            "launches": sum(each.launches for each in self.verdicts),
            "notes": list(dict.fromkeys([*self.foremost.notes, *self.notes])),
            "kernels": [*map(_kernel_facts, self.verdicts), *unjudged],
        }
        return dict(strict(document))


def _kernel_facts(verdict: Verdict) -> dict[str, Any]:
    program = verdict.program
    return {
        "name": verdict.name,
        "ok": verdict.ok,
        "launch": program and _launch_facts(program),
        "assumed": program.assumed if program else (),
        "answer_checked": bool(program and program.checks_answer),
        "findings": [asdict(finding) for finding in verdict.findings],
        "notes": verdict.notes,
    }


def _launch_facts(program: Program) -> dict[str, Any]:
    def plain(value: object) -> object:
        return spell(value).strip('"') if isinstance(value, tuple) else value

    return {
        "kernel": program.kernel,
        "op": program.op.name if program.is_op else None,
        "computes": program.launch.computes if program.checks_answer else None,
        "dtype": program.op.dtype.name,
        "block": plain(program.block_shape or program.block),
        "per_thread": program.per_thread,
        "grid": plain(program.grid),
        "shared": program.shared_bytes if program.shared is None else plain(program.shared),
        "output": program.output,
        "line": str(program.launch),
    }
