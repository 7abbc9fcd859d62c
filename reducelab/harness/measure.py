"""One kernel on one case: verify it, then time it."""

import math
from dataclasses import replace

from reducelab.devices.card import Card
from reducelab.devices.protocol import Device, Progress
from reducelab.devices.simulated import SimulatedDevice
from reducelab.formula.answers import summarise
from reducelab.harness.case import Attempt, Case, attempt, attempting
from reducelab.harness.kernels import KernelFile, stage_for_tuples
from reducelab.harness.program import Program
from reducelab.harness.records import Pass, Result
from reducelab.sim.outcome import Outcome

MOST_SIMULATED = 2**24
"""The largest input that is simulated as well, when there is a GPU to run it."""
RAGGED_END = 4096


def verify_and_time(
    program: Program,
    case: Case,
    device: Device,
    progress: Progress | None = None,
    *,
    keepdims: bool = False,
) -> Result:
    simulated = None
    if device.kind == "gpu":
        simulated = _rehearse(program, case, device.card, progress)
        if simulated.findings:
            result = _describe(simulated, simulated.outcomes, keepdims)
            note = "The simulator found a fault, so this kernel was not launched on the card."
            return replace(result, n=case.data.size, notes=(*result.notes, note))
        if simulated.case is not case:
            simulated = None

    with attempting(program, case, device, progress) as done:
        result = _describe(done, (simulated or done).outcomes, keepdims)
        if not result.ok or not done.launches:
            return result
        timing = device.time(done.launches, done.outcomes)
    passes = zip(result.passes, timing.passes_us, strict=True)
    return replace(
        result,
        time_us=timing.total_us,
        gbps=case.data.nbytes / timing.total_us / 1e3 if timing.total_us else None,
        spread_us=timing.spread_us,
        passes=tuple(replace(each, time_us=time_us) for each, time_us in passes),
    )


def blank_result(file: KernelFile, n: int, dtype: str, op: str, block: int) -> Result:
    number = file.stage.number if file.stage else None
    return Result(number, file.name, n, dtype, op, block, ok=False, path=str(file.source.path))


def _rehearse(program: Program, case: Case, card: Card, progress: Progress | None) -> Attempt:
    """What the simulator makes of a kernel that is about to be launched on a card."""
    if case.data.size > MOST_SIMULATED:
        shape = list(case.data.shape)
        while math.prod(shape) > MOST_SIMULATED // 4:  # the same ragged ends, on fewer blocks
            size = max(shape)
            end = size % RAGGED_END if size >= 4 * RAGGED_END else 0
            shape[shape.index(size)] = (size - end) // 2 + end
        case = Case.generate(program.op, tuple(shape), case.axes)
    return attempt(program, case, SimulatedDevice(card), progress)


def _describe(done: Attempt, counted: list[Outcome], keepdims: bool) -> Result:
    plan, case, data = done.plan, done.case, done.case.data
    op, launches = plan.program.op, done.launches
    shape = plan.layout.output_shape
    if keepdims:
        shape = tuple(1 if k in case.axes else size for k, size in enumerate(data.shape))
    block = plan.schedule.block if plan.schedule else plan.program.block
    shaped = data.ndim > 1 or not plan.program.whole_array
    return replace(
        blank_result(plan.program.file, data.size, op.dtype.name, op.name, block),
        ok=not done.findings,
        value=summarise(done.answers, shape) if done.answers else None,
        expected=summarise([each.values for each in case.expected], shape),
        findings=done.findings,
        passes=tuple(
            Pass(math.prod(launch.grid), counters=outcome.counters)
            for launch, outcome in zip(launches, counted, strict=True)
        ),
        tolerance=done.tolerance,
        shape=data.shape if shaped else None,
        axis=case.axes if shaped else None,
        counters_from="simulated" if any(outcome.counters for outcome in counted) else None,
        notes=_notes(done, counted),
    )


def _notes(done: Attempt, counted: list[Outcome]) -> tuple[str, ...]:
    plan, notes = done.plan, list(done.plan.program.assumed)
    if plan.schedule:
        notes.append(f"Schedule: {plan.schedule}.")
    if len({each.unit.text for each in plan.passes}) > 1:
        notes.append(
            f"It cannot reduce its own partial results, so {stage_for_tuples().title} did, "
            "and that is in the time."
        )
    if plan.schedule and not plan.program.predicate and counted and counted[0].counters:
        stores, outputs = counted[0].counters["global_store_lanes"], plan.passes[0].output.size
        # The predicate would leave one thread in `factor`. A tuple may take it several stores.
        extra = stores - stores // plan.schedule.factor
        notes.append(
            f"Without the predicate, threads made {stores:,} stores for {outputs:,} outputs: "
            f"{extra:,} extra stores."
        )
    return tuple(notes)
