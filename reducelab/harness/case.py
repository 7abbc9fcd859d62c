"""A test case: an input with its right answers. And one run of a kernel on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from reducelab.devices.protocol import Device, Launch, Progress
from reducelab.findings import Finding
from reducelab.formula import inputs
from reducelab.formula.answers import judge, proves_little
from reducelab.formula.ops import Op
from reducelab.formula.reference import Array, Expected, as_rows, reference
from reducelab.harness.layout import Layout, lay_out, normalise_axes
from reducelab.harness.passes import Passes, Plan, plan_passes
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
    plan: Plan
    launches: list[Launch]
    outcomes: list[Outcome]
    answers: tuple[Array, ...] | None
    """One array for each root. None when a fault stopped the kernel."""
    findings: tuple[Finding, ...]


@contextmanager
def attempting(
    program: Program,
    case: Case,
    device: Device,
    progress: Progress | None = None,
    schedule: Schedule | None = None,
) -> Iterator[Attempt]:
    """Run and judge. Within the `with` block, the launches can be run again or timed."""
    data = case.data
    # Uploaded afresh each time, since a kernel may work in place.
    buffer = device.upload(data.reshape(-1), "in")
    try:
        layout = contiguous(program.op, data.shape, case.axes, buffer.address)
        plan = plan_passes(program, layout, device.card, schedule)
        with Passes(plan, device) as passes:
            outcomes = device.run(passes.launches, progress)
            answers = passes.read() if all(each.finished for each in outcomes) else None
            findings = _once_each(outcomes, data.size)
            if answers:
                wrong = judge(program.op, answers, case.expected, plan.depth, data.size)
                findings += (wrong,) if wrong else ()
            yield Attempt(plan, passes.launches, outcomes, answers, findings)
    finally:
        device.free(buffer)


def attempt(
    program: Program,
    case: Case,
    device: Device,
    progress: Progress | None = None,
    schedule: Schedule | None = None,
) -> Attempt:
    with attempting(program, case, device, progress, schedule) as done:
        return done


def contiguous(op: Op, shape: tuple[int, ...], axis: Axes = None, address: int = 0) -> Layout:
    return lay_out(address, op.dtype.itemsize, shape, axis=axis, in_order=op.needs_index)


def _once_each(outcomes: list[Outcome], n: int) -> tuple[Finding, ...]:
    """Every pass runs the same lines, so it would show the same fault."""
    first: dict[object, Finding] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            first.setdefault((finding.kind, frozenset(finding.lines)), replace(finding, n=n))
    return tuple(first.values())
