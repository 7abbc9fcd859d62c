"""Launch a student's kernel again and again, within one allowance of simulated work."""

from dataclasses import replace

import numpy as np

from reducelab.check.diagnosis import diagnose, unwritten_partials
from reducelab.check.runner import Bench
from reducelab.classroom.budget import BUSIEST, TIME, Spend, spend
from reducelab.classroom.load_balance import Shares
from reducelab.classroom.pack import Exercise
from reducelab.compiler.ptx import compile_ptx
from reducelab.devices.card import load_card
from reducelab.devices.protocol import Launch
from reducelab.devices.simulated import SimulatedDevice
from reducelab.findings import Finding
from reducelab.formula.answers import judge
from reducelab.formula.dtypes import DTYPES
from reducelab.harness.case import Case, attempt
from reducelab.harness.program import Program
from reducelab.sim.outcome import Outcome

WORK_LIMIT = 4_000_000
"""For all of one file's launches. It is work and not time, so a mark is the same everywhere."""
MOST_WORK_TO_DIAGNOSE = 50_000
LONGEST_PRINTED = 2_000


class Trials:
    def __init__(self, exercise: Exercise, program: Program) -> None:
        self.card = load_card(exercise.card)
        self.right = True
        """Whether every launch so far has finished with the right answer."""
        self.printed = ""
        """The start of what the latest launch printed."""
        self._exercise = exercise
        self._program = program
        self._work_left = WORK_LIMIT

    def check(self, case: Case) -> list[Finding]:
        if self._exercise.rows_per_block:
            return self.measure(case)[0]
        bench = Bench(self._program, self.card, self._work_left)
        run = bench.run(case, shuffled=True)
        outcome, findings = run.attempt.outcomes[0], list(run.findings)
        if not outcome.findings and run.work <= MOST_WORK_TO_DIAGNOSE:
            bench.work_limit = 2 * MOST_WORK_TO_DIAGNOSE
            if unwritten := unwritten_partials(bench, run):
                findings = [unwritten]
            elif findings and self._program.op.scalar:
                findings = [diagnose(bench, run, findings[0], shuffled=True)]
        self._record(outcome, findings)
        return findings

    def measure(self, case: Case) -> tuple[list[Finding], tuple[Spend, ...]]:
        shares = Shares()
        device = SimulatedDevice(self.card, observers=[shares], work_limit=self._work_left)
        if self._exercise.rows_per_block:
            launch, outcome, findings = self._on_rows(case, device, self._exercise.rows_per_block)
        else:
            done = attempt(self._program, case, device)
            launch, outcome, findings = done.launches[0], done.outcomes[0], list(done.findings)
        self._record(outcome, findings)
        if findings:
            return findings, ()
        whole = {TIME: device.estimate(launch, outcome).time_us, BUSIEST: shares.busiest()}
        blocks = launch.grid[0]
        ceilings = (
            Spend(name, round(whole[name], 3), limit)
            if name in whole
            else spend(name, limit, outcome, blocks)
            for name, limit in self._exercise.budget.items()
        )
        floors = (
            Spend(name, outcome.counters[name] / blocks, least, is_minimum=True)
            for name, least in self._exercise.minimum.items()
        )
        return [], (*ceilings, *floors)

    def _record(self, outcome: Outcome, findings: list[Finding]) -> None:
        self._work_left = max(1, self._work_left - outcome.work)
        self.printed = outcome.printed[:LONGEST_PRINTED]
        self.right &= outcome.finished and all(each.kind != "wrong-result" for each in findings)

    def _on_rows(
        self, case: Case, device: SimulatedDevice, rows_per_block: int
    ) -> tuple[Launch, Outcome, list[Finding]]:
        """The harness passes axes as a struct. Here they are two plain integers."""
        program, op, unit = self._program, self._program.op, self._program.unit()
        rows, columns = case.data.shape
        out = device.allocate(rows * op.accumulator.itemsize, "out")
        types = [DTYPES[each.dtype].numpy.type for each in compile_ptx(unit).parameters[2:]]
        matrix = device.upload(case.data.reshape(-1), "in")
        arguments = (matrix.pointer, out.pointer, types[0](rows), types[1](columns))
        grid = (-(-rows // rows_per_block), 1, 1)
        launch = Launch(unit, grid, (program.block, 1, 1), arguments, program.shared_bytes)
        (outcome,) = device.run([launch])
        findings = list(outcome.findings)
        if outcome.finished:
            answers = op.finish(device.download(out, np.uint8).view(op.accumulator), columns)
            wrong = judge(op, answers, case.expected, columns + program.block, case.data.size)
            findings += [wrong] if wrong else []
        shape = f"with {rows} x {columns} elements"
        return (
            launch,
            outcome,
            [replace(f, message=f"{f.message}, {shape}", n=None) for f in findings],
        )
