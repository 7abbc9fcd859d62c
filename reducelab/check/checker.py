"""Try a kernel on awkward inputs, and gather what goes wrong."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from reducelab.check.blame import placed
from reducelab.check.diagnosis import diagnose, unwritten_partials
from reducelab.check.lost_extremes import suspects
from reducelab.check.merging import causes, merge
from reducelab.check.probes import MILESTONES, Probe, choose_probes
from reducelab.check.runner import Bench, Run
from reducelab.check.work_budget import LEAST_LIMIT, Pace
from reducelab.devices.card import load_card
from reducelab.errors import CompileError
from reducelab.findings import Finding
from reducelab.harness.kernels import KernelFile, Target, open_kernel
from reducelab.harness.program import Program, configure
from reducelab.harness.records import SCHEMA, strict
from reducelab.harness.settings import Settings

CARD = "t4"  # only `grid=card` depends on it, and the verdict must be the same everywhere
FEW_BLOCKS = 2
LONGEST_PRINTED = 4_000

Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Verdict:
    file: KernelFile
    program: Program | None
    """None if it did not compile."""
    findings: tuple[Finding, ...]
    launches: int = 0
    largest_n: int = 0
    work: int = 0
    """What its dearest launch cost the simulator."""
    printed: str = ""
    """The start of what the kernel printed, in the first launch in which it printed anything."""
    notes: tuple[str, ...] = ()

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


def check(
    target: Target, settings: Settings | None = None, *, progress: Progress | None = None
) -> Verdict:
    """Judge a stage, a file or a source. Compile errors are findings; bad usage raises."""
    file = open_kernel(target)
    try:
        return check_program(configure(file, settings or Settings()), progress)
    except CompileError as error:
        return Verdict(file, None, tuple(error.findings))


def check_program(program: Program, progress: Progress | None = None) -> Verdict:
    """As `check`, but it may raise CompileError."""
    checker = _Checker(program)
    probes = choose_probes(program, checker.bench.card)
    for index, probe in enumerate(probes):
        if progress:
            progress(f"checking {program.file.title}, n = {probe.n:,}", index / len(probes))
        checker.attempt(probe)
        if checker.stuck:
            break
    if not checker.findings and not checker.skipped:
        for probe in suspects(checker.bench, checker.largest_n):
            checker.attempt(probe)
    return checker.verdict()


class _Checker:
    def __init__(self, program: Program) -> None:
        self.bench = Bench(program, load_card(CARD), LEAST_LIMIT)
        self.findings: list[Finding] = []
        self.largest_n = 0
        self.skipped = 0
        self.stuck = False
        """Whether further launches could only say the same again, and slowly."""
        self._program = program
        self._pace = Pace()
        self._printed = ""
        self._notes: list[str] = []

    def attempt(self, probe: Probe) -> None:
        bench = self.bench
        if not self._pace.affords(probe, bench.work):
            self.skipped += 1
            return
        bench.work_limit = self._pace.limit(probe.n)
        run = bench.run(probe.case(self._program.op), shuffled=probe.shuffled)
        if not self.largest_n and _ran_out(run):
            run = self._with_few_blocks(run)
        self._pace.record(probe.n, run.work)
        self.largest_n = max(self.largest_n, probe.n)
        self._printed = self._printed or "".join(each.printed for each in run.attempt.outcomes)
        self.stuck = any(each.kind in ("hang", "unsupported") for each in run.findings)
        judged = self._judge(run, probe)
        self.findings = merge(self.findings, [placed(each, self._program) for each in judged])

    def verdict(self) -> Verdict:
        notes = list(self._notes)
        if self.skipped and not self.stuck:
            notes.append(
                f"This kernel is slow to simulate, so {self.skipped} of the inputs were left out."
            )
        return Verdict(
            self._program.file,
            self.bench.program,
            tuple(self.findings),
            self.bench.launches,
            self.largest_n,
            self._pace.dearest,
            self._printed[:LONGEST_PRINTED],
            tuple(notes),
        )

    def _judge(self, run: Run, probe: Probe) -> list[Finding]:
        found = [self._with_launch_advice(each) for each in causes(run.findings)]
        faulted = any(outcome.findings for outcome in run.attempt.outcomes)
        if faulted or any(each.kind == "wrong-result" for each in self.findings):
            return found
        if unwritten := unwritten_partials(self.bench, run):
            return [unwritten]
        return [diagnose(self.bench, run, each, shuffled=probe.shuffled) for each in found]

    def _with_few_blocks(self, endless: Run) -> Run:
        """A whole grid that queues for one lock is slow at any n. A few blocks then finish."""
        grid = self._program.grid
        if not isinstance(grid, int) or grid <= FEW_BLOCKS:
            return endless
        bench = Bench(replace(self._program, grid=FEW_BLOCKS), self.bench.card, LEAST_LIMIT // 2)
        run = bench.run(endless.case)
        if run.findings or run.work * (grid / FEW_BLOCKS) ** 2 < LEAST_LIMIT:
            return endless
        self.bench = bench
        self._notes.append(
            f"Its {grid:,} blocks are too slow to simulate, so it was run with {FEW_BLOCKS}."
        )
        return run

    def _with_launch_advice(self, finding: Finding) -> Finding:
        """Some faults in the use of `out` mean only that the launch line does not fit."""
        if finding.details.get("variable") != "out":
            return finding
        if finding.kind == "uninitialized" and self._program.output == "partials":
            fix = "If the blocks all add into out[0], say so with `// reducelab: output=total`. "
            return replace(finding, fix=fix + "Otherwise assign to out[blockIdx.x].")
        if finding.kind == "out-of-bounds" and self._program.output == "total":
            fix = "With output=total there is only out[0]. For a slot a block, use output=partials."
            return replace(finding, fix=fix)
        return finding


def _ran_out(run: Run) -> bool:
    return any(each.kind == "hang" and not each.details.get("proven") for each in run.findings)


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
