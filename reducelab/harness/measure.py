"""One kernel on one case: verify it, then time it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reducelab.devices.card import Card
from reducelab.devices.protocol import Device, Progress
from reducelab.devices.simulated import SimulatedDevice
from reducelab.formula.answers import summarise
from reducelab.formula.dtypes import Array
from reducelab.harness.case import Attempt, Case, attempt, attempting, case_for
from reducelab.harness.geometry import fitted
from reducelab.harness.kernels import KernelFile, stage_for_tuples
from reducelab.harness.program import Program
from reducelab.harness.records import Pass, Result
from reducelab.harness.signature import Shape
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
            return replace(result, n=case.n, notes=(*result.notes, note))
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
        gbps=bytes_moved(done) / timing.total_us / 1e3 if timing.total_us else None,
        spread_us=timing.spread_us,
        passes=tuple(replace(each, time_us=time_us) for each, time_us in passes),
    )


def bytes_moved(done: Attempt) -> int:
    """The least that any kernel must move: each input once, and each result of a formula once."""
    program, case = done.plan.program, done.case
    if program.is_op:
        return case.data.nbytes
    if not program.checks_answer:
        given = dict(program.signature.lengths)
        return sum(
            case.arrays[name].nbytes if name in given else case.n * slot.numpy.itemsize
            for name, slot, _ in program.signature.inputs
        )
    inputs = sum(case.arrays[each.name].nbytes for each in program.signature.inputs)
    outputs = zip(program.tree.outputs if program.tree else (), case.expected, strict=True)
    return inputs + sum(
        out.dtype.itemsize * each.values.size for out, each in outputs if out.node.shape
    )


def shrunk(program: Program, shape: Shape, most: int) -> Shape:
    """The same ragged ends, on fewer blocks."""
    sizes = list(shape)
    free = [k for k in range(len(shape)) if program.is_op or program.signature.is_free(k)]
    while math.prod(sizes) > most and free:
        # A row's length decides more of what a kernel does than the number of rows.
        axis = next((k for k in free[:-1] if sizes[k] > 64), max(free, key=sizes.__getitem__))
        if (size := sizes[axis]) == 1:
            break
        end = next((size % each for each in (RAGGED_END, 16) if size >= 4 * each), 0)
        sizes[axis] = (size - end) // 2 + end
    if program.takes_axes or len(sizes) != len(program.signature.axes):
        return tuple(sizes)
    meant = program.signature.rounded(shape) == shape
    return fitted(program, tuple(sizes), rounding=meant)


def blank_result(file: KernelFile, n: int, dtype: str, op: str, block: int) -> Result:
    number = file.stage.number if file.stage else None
    return Result(number, file.name, n, dtype, op, block, ok=False, path=str(file.source.path))


def _rehearse(program: Program, case: Case, card: Card, progress: Progress | None) -> Attempt:
    """What the simulator makes of a kernel that is about to be launched on a card."""
    if case.n > MOST_SIMULATED:
        shape = case.data.shape if program.is_op else program.signature.shape(case.sizes)
        case = case_for(program, shrunk(program, shape, MOST_SIMULATED // 4), axis=case.axes)
    return attempt(program, case, SimulatedDevice(card), progress)


def _describe(done: Attempt, counted: list[Outcome], keepdims: bool) -> Result:
    plan, case, data = done.plan, done.case, done.case.data
    program, launches, shapes = plan.program, done.launches, plan.result_shapes
    if keepdims and program.is_op:
        kept = tuple(1 if k in case.axes else size for k, size in enumerate(data.shape))
        shapes = [kept] * len(shapes)
    block = plan.passes[0].threads if plan.passes else program.block
    shaped = data.ndim > 1 or (program.is_op and not program.whole_array)
    return replace(
        blank_result(program.file, case.n, program.op.dtype.name, program.task, block),
        ok=not done.findings,
        value=summarise_each(done.answers or (), shapes),
        expected=summarise_each([each.values for each in case.expected], shapes),
        findings=done.findings,
        passes=tuple(
            Pass(math.prod(launch.grid), counters=outcome.counters)
            for launch, outcome in zip(launches, counted, strict=True)
        ),
        tolerance=done.tolerance,
        shape=data.shape if shaped else None,
        axis=case.axes if shaped and program.is_op else None,
        counters_from="simulated" if any(outcome.counters for outcome in counted) else None,
        notes=_notes(done, counted),
    )


def summarise_each(answers: Sequence[Array], shapes: Sequence[Shape]) -> Any:
    """Answers as a record holds them, or None if there are none."""
    each = [summarise([answer], shape) for answer, shape in zip(answers, shapes, strict=False)]
    return each[0] if len(each) == 1 else each or None


def _notes(done: Attempt, counted: list[Outcome]) -> tuple[str, ...]:
    plan, notes = done.plan, list(done.plan.program.assumed)
    if not plan.program.checks_answer:
        notes.append("Its answer was not checked, and its bandwidth counts each input once.")
    if plan.split:
        notes.append(f"Schedule: {plan.split}.")
    if len({each.unit.text for each in plan.passes}) > 1:
        notes.append(
            f"It cannot reduce its own partial results, so {stage_for_tuples().title} did, "
            "and that is in the time."
        )
    if plan.split and not plan.program.predicate and counted and counted[0].counters:
        stores, outputs = counted[0].counters["global_store_lanes"], plan.passes[0].output.size
        # The predicate would leave one thread in `factor`. A tuple may take it several stores.
        extra = stores - stores // plan.split.factor
        notes.append(
            f"Without the predicate, threads made {stores:,} stores for {outputs:,} outputs: "
            f"{extra:,} extra stores."
        )
    return tuple(notes)
