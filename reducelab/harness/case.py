"""A test case: an input with its right answers. And one run of a kernel on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from reducelab.devices.protocol import Device, Launch, Progress
from reducelab.findings import Finding
from reducelab.formula import inputs
from reducelab.formula.answers import judge, proves_little
from reducelab.formula.ops import SUMS, Op
from reducelab.formula.reference import Array, Expected, as_rows, reference
from reducelab.harness.layout import Layout, lay_out, normalise_axes
from reducelab.harness.passes import Passes, Plan
from reducelab.harness.planning import plan_passes
from reducelab.harness.program import Program
from reducelab.harness.schedule import Schedule
from reducelab.sim.outcome import Outcome

Axes = int | tuple[int, ...] | None
DRAWS = 4


@dataclass(frozen=True)
class Case:
    data: Array
    """In C order."""
    axes: tuple[int, ...]
    expected: tuple[Expected, ...]

    @classmethod
    def of(cls, op: Op, data: Array, axis: Axes = None, *, sums_are_exact: bool = False) -> "Case":
        axes = normalise_axes(axis, data.ndim)
        return cls(data, axes, reference(op, as_rows(data, axes), sums_are_exact=sums_are_exact))

    @classmethod
    def generate(cls, op: Op, shape: tuple[int, ...], axis: Axes = None, seed: int = 0) -> "Case":
        """Drawn again if chance makes the answers mostly zero, unless they can be nothing else."""
        axes = normalise_axes(axis, len(shape))

        def draw(attempt: int) -> "Case":
            data = inputs.generate(op, shape, axes, seed * DRAWS + attempt)
            return cls.of(op, data, axes, sums_are_exact=inputs.sums_are_exact(op))

        for attempt in range(DRAWS - 1):
            if not (case := draw(attempt)).weak():
                return case
            del case
        return draw(DRAWS - 1)

    def weak(self, depth: int = 0) -> bool:
        """Whether a pass, at the tolerance of a plan of this depth, proves little."""
        return self.data.size > 0 and any(proves_little(each, depth) for each in self.expected)


@dataclass(frozen=True)
class Attempt:
    """One run of a plan on a case."""

    case: Case
    plan: Plan
    launches: list[Launch]
    outcomes: list[Outcome]
    answers: tuple[Array, ...] | None
    """One array for each root. None when a fault stopped the kernel."""
    findings: tuple[Finding, ...]
    tolerance: float
    """The largest error that any output was allowed."""
    passes: Passes

    @property
    def work(self) -> int:
        return sum(outcome.work for outcome in self.outcomes)


@contextmanager
def attempting(
    program: Program,
    case: Case,
    device: Device,
    progress: Progress | None = None,
    schedule: Schedule | None = None,
    *,
    finish_on_host: bool = False,
) -> Iterator[Attempt]:
    """Run and verify. Within the `with` block, the launches can be run again or timed."""
    data = case.data
    # Uploaded afresh each time, since a kernel may work in place.
    buffer = device.upload(data.reshape(-1), "in")
    try:
        layout = contiguous(program.op, data.shape, case.axes, buffer.address)
        plan = plan_passes(program, layout, device.card, schedule, finish_on_host=finish_on_host)
        with Passes(plan, device) as passes:
            outcomes = device.run(passes.launches, progress)
            answers = passes.read() if all(each.finished for each in outcomes) else None
            wrong, tolerance = verify(plan, case, answers)
            findings = (*_once_each(plan, outcomes, data.size), *([wrong] if wrong else []))
            yield Attempt(
                case, plan, passes.launches, outcomes, answers, findings, tolerance, passes
            )
    finally:
        device.free(buffer)


def attempt(
    program: Program,
    case: Case,
    device: Device,
    progress: Progress | None = None,
    schedule: Schedule | None = None,
    *,
    finish_on_host: bool = False,
) -> Attempt:
    with attempting(
        program, case, device, progress, schedule, finish_on_host=finish_on_host
    ) as done:
        return done


def verify(
    plan: Plan, case: Case, answers: tuple[Array, ...] | None
) -> tuple[Finding | None, float]:
    """What is wrong with the answers, if anything, and the tolerance that they were given."""
    program, op = plan.program, plan.program.op
    expected = case.expected
    if op.name in SUMS and program.number.floating and _may_round(program, case):
        expected = (_with_rounding(op, case),)
    # One thread may do a whole block's work. reduction.cuh's tuples are held to a tree's error.
    serial = op.scalar or program.compiled_for
    for depth in (plan.depth, plan.worst_depth) if serial else (plan.depth,):
        wrong = judge(op, answers, expected, depth, case.data.size) if answers else None
        if not wrong:
            break
    return wrong, max(float(each.tolerance(depth).max(initial=0)) for each in expected)


def _may_round(program: Program, case: Case) -> bool:
    """Long inputs count on cancellation to stay exact, which 16 bits have no room for."""
    if program.rounds or program.divides:
        return True
    if program.number.itemsize > 2:
        return False
    sizes = np.abs(as_rows(case.data, case.axes).astype(np.float64))
    return bool(np.count_nonzero(sizes, axis=1).max(initial=0) > program.number.largest_whole)


def _with_rounding(op: Op, case: Case) -> Expected:
    rows = as_rows(case.data, case.axes)
    (sizes,) = reference(op, np.abs(rows) if op.dtype.floating else np.abs(rows.astype(float)))
    (expected,) = case.expected
    return replace(expected, scale=np.fmax(expected.scale, sizes.values))


def contiguous(op: Op, shape: tuple[int, ...], axis: Axes = None, address: int = 0) -> Layout:
    return lay_out(address, op.dtype.itemsize, shape, axis=axis, in_order=op.needs_index)


def _once_each(plan: Plan, outcomes: list[Outcome], n: int) -> tuple[Finding, ...]:
    """Every pass of one kernel runs the same lines, so it would show the same fault."""
    first: dict[object, Finding] = {}
    for planned, outcome in zip(plan.passes, outcomes, strict=True):
        own = planned.unit.text == plan.passes[0].unit.text
        for finding in outcome.findings:
            lines = finding.lines if own else ()
            first.setdefault((finding.kind, frozenset(lines)), replace(finding, n=n, lines=lines))
    return tuple(first.values())
