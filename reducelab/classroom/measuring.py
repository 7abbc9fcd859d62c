"""Count what a right kernel spends, against an exercise's budget."""

from reducelab.check.probes import lap
from reducelab.classroom.budget import BUSIEST, TIME, Spend, spend
from reducelab.classroom.load_balance import BlockLoads
from reducelab.classroom.pack import Exercise, Shape
from reducelab.devices.card import WARP, Card
from reducelab.devices.simulated import SimulatedDevice
from reducelab.harness.case import Attempt, Case, attempt
from reducelab.harness.program import Program

MEASURED_LAPS = 8
WORK_LIMIT = 4_000_000


def measured_shapes(exercise: Exercise, program: Program, card: Card) -> list[Shape]:
    """The budget holds at a ragged size too, so a technique for round sizes alone fails."""
    shape = exercise.measure or (MEASURED_LAPS * lap(program, card),)
    if exercise.is_contest or exercise.rows_per_block or shape[0] < WARP:
        return [shape]
    return [shape, (shape[0] - WARP + 1,)]


def measure(
    exercise: Exercise, program: Program, card: Card, shape: Shape, seed: int
) -> tuple[Attempt, tuple[Spend, ...]]:
    loads = BlockLoads(program.signature.source)
    device = SimulatedDevice(card, observers=[loads], work_limit=WORK_LIMIT)
    case = Case.generate(program.op, shape, None if program.whole_array else 1, seed)
    done = attempt(program, case, device, finish_on_host=True)
    if done.findings:
        return done, ()
    launch, outcome = done.launches[0], done.outcomes[0]
    whole = {TIME: device.estimate(launch, outcome).time_us, BUSIEST: loads.busiest()}
    blocks = launch.grid[0]
    ceilings = (
        Spend(name, round(whole[name], 3), limit)
        if name in whole
        else spend(name, limit, outcome, blocks)
        for name, limit in exercise.budget.items()
    )
    floors = (
        Spend(name, outcome.counters[name] / blocks, least, is_minimum=True)
        for name, least in exercise.minimum.items()
    )
    return done, (*ceilings, *floors)
