"""Find pairs of accesses to one address that conflict and that nothing orders."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from reducelab.sim.lanes import Array
from reducelab.sim.observers.events import Access
from reducelab.sim.observers.races.history import THREAD_BITS, Meeting, Moments, Visit, unroll
from reducelab.sim.observers.races.ordering import Handoffs, ordered_in_block
from reducelab.sim.ptx.dataflow import Role

_ATOMIC = [Role.ATOMIC, Role.LOCK, Role.BLOCK_ATOMIC]
CONFLICTS = np.zeros((len(Role), len(Role)), bool)
CONFLICTS[Role.WRITE] = True
CONFLICTS[Role.READ, [Role.VOLATILE_WRITE, *_ATOMIC]] = True
CONFLICTS[Role.BLOCK_ATOMIC, _ATOMIC] = True  # but only across blocks
CONFLICTS[Role.VOLATILE_WRITE, [Role.VOLATILE_WRITE, Role.ATOMIC, Role.BLOCK_ATOMIC]] = True
CONFLICTS |= CONFLICTS.T

_FIRST_CHUNK, _LARGEST_CHUNK = 16, 1024


class Race(NamedTuple):
    first: Access
    second: Access
    threads: tuple[int, int]
    """Their identities."""
    offset: int
    simultaneous: bool
    """One instruction did both."""


def can_conflict(visits: Sequence[Visit]) -> bool:
    roles = list({visit.access.role for visit in visits})
    return any(CONFLICTS[a, b] for a in roles for b in roles)


def find_races(
    visits: Sequence[Visit], meetings: Sequence[Meeting], handoffs: Callable[[], Handoffs | None]
) -> list[Race]:
    """One race for each pair of instructions that has any. The visits are to one region."""
    if not can_conflict(visits):
        return []
    cell, who, visit = unroll(visits, min(v.access.size for v in visits))
    if (cell[1:] > cell[:-1]).all():
        return []
    order = np.argsort(cell, kind="stable")
    cell, who, visit = cell[order], who[order], visit[order]
    role = np.array([v.access.role for v in visits], np.int8)[visit]
    first, second = _candidates(cell, who, role)
    if any(v.access.role == Role.BLOCK_ATOMIC for v in visits):
        atomic = np.isin(role, _ATOMIC)
        neighbours = who[first] >> THREAD_BITS == who[second] >> THREAD_BITS
        exposed = ~(neighbours & atomic[first] & atomic[second])
        first, second = first[exposed], second[exposed]
    times = np.array([v.time for v in visits])

    def moments(entries: Array) -> Moments:
        return Moments(who[entries], times[visit[entries]])

    unordered = ~ordered_in_block(meetings, moments(first), moments(second))
    first, second = first[unordered], second[unordered]
    if len(first) and (signals := handoffs()):
        unordered = ~signals.directly_ordered(moments(first), moments(second))
        first, second = first[unordered], second[unordered]
    earliest = np.lexsort((cell[first] % (1 << 32), visit[second]))
    first, second = first[earliest], second[earliest]
    numbers = {v.access.instruction: number for number, v in enumerate(visits)}
    site = np.array([numbers[v.access.instruction] for v in visits])
    sites = site[visit[first]] * len(visits) + site[visit[second]]

    races, chunk = [], _FIRST_CHUNK
    while len(first):  # in chunks, since one race is enough to convict a pair of instructions
        signals = handoffs()
        chunk = min(2 * chunk, _LARGEST_CHUNK) if signals else len(first)
        racing = np.arange(min(chunk, len(first)))
        if signals:
            racing = racing[~signals.ordered(moments(first[racing]), moments(second[racing]))]
        racing = racing[np.sort(np.unique(sites[racing], return_index=True)[1])]
        for a, b in zip(first[racing], second[racing], strict=True):
            one, other = visits[visit[a]].access, visits[visit[b]].access
            offset = int(cell[a] - one.region.base) % (
                1 << 32 if one.region.space == "shared" else 1 << 63
            )
            races.append(
                Race(one, other, (int(who[a]), int(who[b])), offset, bool(visit[a] == visit[b]))
            )
        rest = chunk + np.flatnonzero(~np.isin(sites[chunk:], sites[racing]))
        first, second, sites = first[rest], second[rest], sites[rest]
    return races


def _candidates(cell: Array, who: Array, role: Array) -> tuple[Array, Array]:
    """Order is transitive, so each entry need only meet its nearest rivals on either side."""
    present = np.flatnonzero(np.bincount(role))
    firsts, seconds = [], []
    for rival in present:
        # A plain write meets every role, so nothing need look for it from the other side.
        opponents = CONFLICTS[rival] & (
            (np.arange(len(Role)) != Role.WRITE) | (rival == Role.WRITE)
        )
        if not opponents[present].any():
            continue
        is_rival = role == rival
        rivals, entries = np.flatnonzero(is_rival), np.flatnonzero(opponents[role])
        upto = is_rival.cumsum(dtype=np.int32)[entries]
        for nearest, exists in (
            (upto - 1 - is_rival[entries], upto > is_rival[entries]),
            (upto, (upto < len(rivals)) & ~is_rival[entries]),
        ):
            a, b = entries[exists], rivals[nearest[exists]]
            clash = (cell[a] == cell[b]) & (who[a] != who[b])
            firsts.append(np.minimum(a, b)[clash])
            seconds.append(np.maximum(a, b)[clash])
    return np.concatenate(firsts), np.concatenate(seconds)
