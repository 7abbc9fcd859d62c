"""Turn races into findings, one for each fault."""

from collections.abc import Callable, Sequence

from reducelab.sim.faults import NOTES, Faults, element, verb
from reducelab.sim.observers.races.history import THREAD_BITS, Race
from reducelab.sim.ptx.dataflow import Role, Scope
from reducelab.sim.ptx.syntax import DEFERRED, Place

# What no barrier can mend, in the order in which to tell of it.
_CAUSES = ("copy not awaited", "lock without a fence", "read-only cache")


def report_races(races: Sequence[Race], faults: Faults, block_number: Callable[[int], int]) -> None:
    """One missing barrier makes many pairs race, so pairs that share a line are one fault."""
    groups: list[list[Race]] = []
    for race in races:
        if race.cause in NOTES:
            _report(race, [race], faults, block_number)
            continue
        touching = [group for group in groups if not _sites(group).isdisjoint(_sites([race]))]
        merged = [*(each for group in touching for each in group), race]
        position = groups.index(touching[0]) if touching else len(groups)
        groups = [group for group in groups if group not in touching]
        groups.insert(position, merged)
    for group in groups:
        _report(max(group, key=_importance), group, faults, block_number)


def _places(races: Sequence[Race]) -> list[Place]:
    return [access.instruction.place for race in races for access in (race.second, race.first)]


def _sites(races: Sequence[Race]) -> set[tuple[str, Place]]:
    return {(race.first.region.space, place) for race in races for place in _places([race])}


def _importance(race: Race) -> tuple[int, Scope, bool]:
    """Of races that a barrier can mend, the widest decides which barrier."""
    fault = _fault(race)
    rank = len(_CAUSES) - _CAUSES.index(fault) if fault in _CAUSES else 0
    return rank, race.scope, fault == "race of stores"


def _fault(race: Race) -> str:
    if race.scope == Scope.GRID and Role.BLOCK_ATOMIC in (race.first.role, race.second.role):
        return "race of scopes"
    if race.cause and not (race.cause == "race of stores" and race.scope == Scope.GRID):
        return race.cause
    return f"race in a {race.scope.name.lower()}"


def _remedies(race: Race, group: list[Race]) -> list[str]:
    """The faults whose fixes it takes to remove every race of the group, the chief one first."""
    chief, faults = _fault(race), {_fault(each) for each in group}
    if chief in ("copy not awaited", "lock without a fence", "race in a grid"):
        return [chief]
    if chief == "read-only cache":  # the write may lack a barrier as well
        others = [each for each in group if each.cause != chief]
        return [chief, *(_remedies(max(others, key=_importance), others) if others else [])]
    updates = [
        each
        for each in group
        if each.first.instruction.place == each.second.instruction.place
        if each.first.role == Role.READ
    ]
    if "race of stores" in faults:
        stores = {place for each in group if each.cause for place in _places([each])}
        apart = [each for each in group if not stores.issuperset(_places([each]))]
        barrier = [_fault(max(apart, key=_importance))] if apart else []
        return ["race of stores", *barrier]
    return [chief, "race in one statement"] if updates else [chief]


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
    if DEFERRED in race.first.instruction.modifiers:
        first = first.replace("writes", "starts a copy to").replace("reads", "starts a copy from")
    fault, *also = _remedies(race, group)
    faults.report(
        fault,
        _places([race, *group]),
        f"{first} {element(region, race.offset, size)} at {race.first.instruction.place}, "
        f"and {second} it at {race.second.instruction.place}",
        also,
        scope=max(each.scope for each in group).name.lower(),
        variable=region.name,
        space=region.space,
        offset=race.offset,
        size=size,
        accesses=sides,
    )
