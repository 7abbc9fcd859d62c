"""Clear many blocks of races at once, since most blocks of a launch do the same thing.

Imagine one block that makes every access that any of them made. If it has no race, none has.
"""

import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import Array, Selection, rectangle, select
from reducelab.sim.observers.races.conflicts import find_races
from reducelab.sim.observers.races.history import Meeting, Visit, part_of
from reducelab.sim.ptx.dataflow import Scope
from reducelab.sim.region import Offsets, expand
from reducelab.sim.split import Split

_MAX_PATTERN_LENGTH = 512
_MAX_PATTERNS = 256
_MAX_CHOICES = 16  # addresses that one thread uses at one instruction, over all the blocks

_safe_patterns: set[Hashable] = set()


def alike_groups(
    visits: Sequence[Visit], meetings: Sequence[Meeting], blocks: int
) -> Iterator[tuple[Array, Sequence[Visit], Sequence[Meeting]]]:
    """Groups of blocks that met at the same barriers, each with its visits and those barriers."""
    labels = np.zeros(blocks, np.int64)
    for columns in {m.lanes.columns for m in meetings if m.lanes.columns.size < blocks}:
        labels *= 2
        labels[columns.pick] += 1
        labels = np.unique(labels, return_inverse=True)[1]
    if not labels.any():
        yield np.arange(blocks), visits, meetings
        return

    @cache
    def groups_of(columns: Selection) -> list[int]:
        return list(np.unique(labels[columns.pick]).tolist())

    made: dict[int, list[Visit]] = defaultdict(list)
    met: dict[int, list[Meeting]] = defaultdict(list)
    for visit in visits:
        for label in groups_of(visit.access.lanes.columns):
            made[label].append(visit)
    for meeting in meetings:
        for label in groups_of(meeting.lanes.columns):
            met[label].append(meeting)
    for label in sorted(made):
        group = np.flatnonzero(labels == label)
        yield group, in_columns(made[label], group), met[label]


def in_columns(visits: Sequence[Visit], columns: Array) -> list[Visit]:
    @cache
    def chosen(own: Selection) -> Array:
        return np.isin(own.index, columns)[None, :]

    parts = ((v, part_of(v.access, chosen(v.access.lanes.columns))) for v in visits)
    return [visit._replace(access=part) for visit, part in parts if part]


def all_are_safe(
    visits: Sequence[Visit], meetings: Sequence[Meeting], column: int, least: Scope
) -> bool:
    """False means only that each block must be looked at. `column` is any one of them."""
    imagined = []
    for visit in visits:
        if not (choices := _choices(visit.access)):
            return False
        imagined += [(visit, at) for at in choices]
    sure = [meeting for meeting in meetings if _same_in_every_block(meeting)]
    times = [meeting.time for meeting in sure]
    pattern = (
        least,
        tuple(
            (
                (access.role, access.size, access.lanes.rows, bisect.bisect(times, time)),
                at.key if isinstance(at, Split) else at.tobytes(),
            )
            for (time, _, access), at in imagined
        ),
        tuple(m.members is None or (m.lanes.rows, m.members.tobytes()) for m in sure),
    )
    if pattern in _safe_patterns:
        return True
    one = select(np.array([column]))
    in_one_block = [
        v._replace(access=v.access._replace(lanes=rectangle(v.access.lanes.rows, one), at=at))
        for v, at in imagined
    ]
    if find_races(in_one_block, sure, lambda: None, least):
        return False
    if len(_safe_patterns) >= _MAX_PATTERNS:
        _safe_patterns.clear()
    if len(imagined) + len(sure) <= _MAX_PATTERN_LENGTH:
        _safe_patterns.add(pattern)
    return True


def _same_in_every_block(meeting: Meeting) -> bool:
    if meeting.warps:
        return False
    members = meeting.members
    return members is None or (meeting.lanes.active is None and members.shape[1:] in ((), (1,)))


def _choices(access: Access) -> list[Offsets]:
    """Columns of offsets that, between them, have every address that each thread used."""
    at, lanes, size = access.at, access.lanes, access.size
    if not (at.columns if isinstance(at, Split) else at.shape[1] > 1):
        return [at]
    slots = access.region.nbytes // size
    if access.region.space != "shared" or slots > 8 * lanes.columns.size:
        return []
    used = np.zeros((lanes.rows.size, slots), bool)
    rows = np.arange(lanes.rows.size)[:, None]
    used.reshape(-1)[lanes.flatten(rows * slots + expand(at) // size)] = True
    counts = np.count_nonzero(used, axis=1, keepdims=True)
    if counts.max() > _MAX_CHOICES:
        return []
    offsets = np.argsort(~used, axis=1, kind="stable") * size
    return [offsets[rows, choice % counts] for choice in range(counts.max())]


def in_own_stretches(visits: Sequence[Visit]) -> list[Visit] | None:
    """If each block keeps to its own stretch of a global array: the visits as if to one stretch."""
    splits = [visit.access.at for visit in visits if isinstance(visit.access.at, Split)]
    steps = {(at.columns and at.columns.step) for at in splits}
    if len(splits) < len(visits) or len(steps) > 1 or not (step := steps.pop()):
        return None
    moved = []
    for visit, at in zip(visits, splits, strict=True):
        columns = visit.access.lanes.columns
        if columns.index[-1] - columns.index[0] >= columns.size:
            return None
        first = Split(at.rows, None, at.offset - step * int(columns.index[0]), at.size)
        moved.append(visit._replace(access=visit.access._replace(at=first)))
    start, end = extent(moved)
    return moved if end - start <= abs(step) else None


def extent(visits: Sequence[Visit]) -> tuple[int, int]:
    """The first byte that these visits may touch, and the byte after the last."""
    ends = []
    for visit in visits:
        at, size = visit.access.at, visit.access.size
        low, high = (at.low, at.high) if isinstance(at, Split) else (at.min(), at.max())
        ends += [int(low), int(high) + size]
    return min(ends), max(ends)
