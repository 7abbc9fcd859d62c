"""Count what a kernel spends, against an exercise's budget."""

import math
from dataclasses import dataclass

from reducelab.check.op_probes import lap
from reducelab.classroom.budget import BUSIEST, STEPS, TIME, Spend, spend
from reducelab.classroom.combines import Combines
from reducelab.classroom.exercise import Exercise, Shape
from reducelab.classroom.load_balance import BlockLoads
from reducelab.devices.card import WARP, Card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.case import Attempt, Case, attempt, case_for
from reducelab.harness.program import Program

MEASURED_LAPS = 8
WORK_LIMIT = 4_000_000


@dataclass(frozen=True)
class Measured:
    attempt: Attempt
    spends: tuple[Spend, ...]
    counts: dict[str, float]
    """Every counter, and the combines, for each block."""
    stray_loads: int


def measured_shapes(exercise: Exercise, program: Program, card: Card) -> list[Shape]:
    """The budget holds at a ragged size too, so a technique for round sizes alone fails."""
    shape = exercise.measure or (MEASURED_LAPS * lap(program, card),)
    if exercise.is_contest or len(shape) > 1 or shape[0] < WARP or exercise.launch.multiple_of:
        return [shape]
    return [shape, (shape[0] - WARP + 1,)]


def measure(
    exercise: Exercise, program: Program, card: Card, case: Case | Shape, seed: int = 0
) -> Measured:
    loads, combines = BlockLoads(program.signature.source), Combines()
    device = SimulatedDevice(card, observers=[loads, combines], work_limit=WORK_LIMIT)
    case = case if isinstance(case, Case) else case_for(program, case, seed)
    done = attempt(program, case, device, finish_on_host=True)
    launch, outcome = done.launches[0], done.outcomes[0]
    blocks, steps = math.prod(launch.grid), combines.by_line()
    counts = {name: count / blocks for name, count in outcome.counters.items()}
    counts[STEPS] = steps.total() / blocks

    def ceiling(name: str, limit: float) -> Spend:
        if name == TIME:
            return Spend(name, round(device.estimate(launch, outcome).time_us, 3), limit)
        if name == BUSIEST:
            return Spend(name, round(loads.busiest(), 3), limit)
        if name == STEPS:
            line = max(filter(None, steps), key=steps.__getitem__, default=None)
            return Spend(name, counts[name], limit, line, steps[line] / blocks if line else 0)
        return spend(name, limit, outcome, blocks)

    ceilings = (ceiling(name, limit) for name, limit in exercise.budget.items())
    floors = (
        Spend(name, counts[name], least, is_minimum=True)
        for name, least in exercise.minimum.items()
    )
    stray = max(0, combines.load_lanes - outcome.counters["global_load_lanes"])
    return Measured(done, (*ceilings, *floors), counts, stray)
