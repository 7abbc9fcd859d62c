"""Turn races into findings, one for each fault."""

from collections.abc import Callable, Sequence

from reducelab.sim.faults import Faults, element, verb
from reducelab.sim.lanes import WARP
from reducelab.sim.observers.races.conflicts import Race
from reducelab.sim.observers.races.history import THREAD_BITS
from reducelab.sim.ptx.dataflow import Role
from reducelab.sim.ptx.syntax import Place


def report_races(races: Sequence[Race], faults: Faults, block_number: Callable[[int], int]) -> None:
    """One missing barrier makes many pairs race, so pairs that share a line are one fault."""
    groups: list[list[Race]] = []
    for race in races:
        touching = [group for group in groups if not _sites(group).isdisjoint(_sites([race]))]
        merged = [*(each for group in touching for each in group), race]
        position = groups.index(touching[0]) if touching else len(groups)
        groups = [group for group in groups if group not in touching]
        groups.insert(position, merged)
    for group in groups:
        _report(max(group, key=_reach), group, faults, block_number)


def _places(races: Sequence[Race]) -> list[Place]:
    return [access.instruction.place for race in races for access in (race.second, race.first)]


def _sites(races: Sequence[Race]) -> set[tuple[str, Place]]:
    return {(race.first.region.space, place) for race in races for place in _places([race])}


def _reach(race: Race) -> int:
    """0 within a warp, 1 within a block, 2 across blocks. The widest decides the fix."""
    a, b = race.threads
    return (a // WARP != b // WARP) + (a >> THREAD_BITS != b >> THREAD_BITS)


def _report(
    race: Race, group: list[Race], faults: Faults, block_number: Callable[[int], int]
) -> None:
    sides = [
        {
            "thread": who % (1 << THREAD_BITS),
            "block": block_number(who >> THREAD_BITS),
            "line": access.instruction.place.line,
            "action": verb(access.instruction),
        }
        for who, access in zip(race.threads, (race.first, race.second), strict=True)
    ]
    first, second = (f"thread {s['thread']} of block {s['block']} {s['action']}" for s in sides)
    region, size = race.first.region, min(race.first.size, race.second.size)
    fault = ("race in a warp", "race in a block", "race in a grid")[_reach(race)]
    if _reach(race) == 2 and Role.BLOCK_ATOMIC in (race.first.role, race.second.role):
        fault = "race of scopes"
    faults.report(
        "race of stores" if race.simultaneous and _reach(race) < 2 else fault,
        _places([race, *group]),
        f"{first} {element(region, race.offset, size)} at {race.first.instruction.place}, "
        f"and {second} it at {race.second.instruction.place}",
        variable=region.name,
        space=region.space,
        offset=race.offset,
        size=size,
        accesses=sides,
    )
