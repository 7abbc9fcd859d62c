"""What the judge decided about a kernel."""

from dataclasses import asdict, dataclass
from typing import Any

from reducelab.check.probes import MILESTONES
from reducelab.findings import Finding
from reducelab.harness.kernels import KernelFile
from reducelab.harness.program import Program
from reducelab.harness.records import SCHEMA, strict


@dataclass(frozen=True)
class Verdict:
    file: KernelFile
    program: Program | None
    """With what the judge found out about it. None if it did not compile."""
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

    @property
    def ok(self) -> bool:
        return not self.findings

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


def _launch_facts(program: Program) -> dict[str, Any]:
    return {
        "kernel": program.kernel,
        "op": program.op.name,
        "dtype": program.op.dtype.name,
        "block": program.block,
        "per_thread": program.per_thread,
        "grid": program.grid,
        "shared": program.shared_bytes,
        "output": program.output,
    }
