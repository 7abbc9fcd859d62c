"""Record accesses as they happen, then look for races among them."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from reducelab.sim.lanes import Array, Lanes, Value
from reducelab.sim.observers.events import Access, Observer
from reducelab.sim.observers.races.alike_blocks import (
    alike_columns,
    all_are_safe,
    extent,
    in_own_stretches,
)
from reducelab.sim.observers.races.conflicts import Race, can_conflict, find_races
from reducelab.sim.observers.races.history import Fence, Meeting, Visit
from reducelab.sim.observers.races.ordering import Handoffs
from reducelab.sim.ptx.dataflow import Dataflow, Role
from reducelab.sim.ptx.syntax import Instruction
from reducelab.sim.region import Region, expand
from reducelab.sim.split import Split, narrow

_MAX_BLOCKS_AT_ONCE = 512
_VISITS_OF_AN_ENDLESS_LAUNCH = 256


class RaceObserver(Observer):
    def __init__(self, dataflow: Dataflow) -> None:
        self._dataflow = dataflow
        self._clock = itertools.count(1)
        self._visits: dict[Region, list[Visit]] = defaultdict(list)
        # For each global array and batch: its visits, and whether they are safe among themselves.
        self._global: dict[Region, list[tuple[list[Visit], bool]]] = defaultdict(list)
        self._meetings: list[Meeting] = []
        self._fences: list[Fence] = []
        self._signals: list[tuple[Visit, bool]] = []
        self._handoffs: Handoffs | None = None
        self._first_block = self._blocks = self._first_meeting = 0
        self._racy_variables: set[int] = set()
        self._races: list[Race] = []
        self.work = 0
        """That of following fences and flags, which cannot be foreseen as the launch runs."""

    def on_batch(self, lanes: Lanes, blocks: Array) -> None:
        self._first_block += self._blocks
        self._blocks, self._first_meeting = len(blocks), len(self._meetings)

    def on_access(self, access: Access, values: list[Value]) -> None:
        if not access.region.watched:
            return
        visit = Visit(next(self._clock), self._first_block, access)
        self._visits[access.region].append(visit)
        if access.role not in (Role.READ, Role.WRITE) and self._dataflow.listens:
            answered = not self._dataflow.read_registers.isdisjoint(access.instruction.writes)
            self._signals.append((visit, answered))

    def on_speculation(self, access: Access, values: list[Value], wanted: Value) -> None:
        if access.region.watched and (part := _where(access, wanted)):
            self.on_access(part, values)

    def on_barrier(self, instruction: Instruction, lanes: Lanes, members: Value | None) -> None:
        self._meetings.append(Meeting(next(self._clock), self._first_block, lanes, members))

    def on_named_barrier(self, lanes: Lanes, arrived: Array, waited: Array) -> None:
        time = next(self._clock)
        self._meetings.append(
            Meeting(time, self._first_block, lanes, np.uint32(0), (arrived, waited))
        )

    def on_fence(self, lanes: Lanes, device_wide: bool) -> None:
        self._fences.append(Fence(next(self._clock), self._first_block, lanes, device_wide))

    def cut_short(self) -> None:
        """An endless loop's history is huge, and its first turns show whatever races it has."""
        for visits in self._visits.values():
            del visits[_VISITS_OF_AN_ENDLESS_LAUNCH:]

    def on_batch_end(self) -> None:
        self.work += self._handoffs.work if self._handoffs else 0
        self._handoffs = None
        meetings = self._meetings[self._first_meeting :]
        for region, visits in self._visits.items():
            if region.space != "shared":
                moved = in_own_stretches(visits) if self._blocks > 1 else None
                safe = bool(moved and not any(self._doubtful(moved, meetings)))
                self._global[region].append((visits, safe))
            elif region.base not in self._racy_variables:
                races = self._shared_races(visits, meetings)
                self._races += races
                if races:
                    self._racy_variables.add(region.base)
        self._visits.clear()

    def races(self) -> list[Race]:
        """Call at the end of the launch."""
        for batches in self._global.values():
            for visits in _overlapping(batches):
                self._races += find_races(visits, self._meetings, self._get_handoffs)
        self.work += self._handoffs.work if self._handoffs else 0
        return self._races

    def _get_handoffs(self) -> Handoffs | None:
        if self._handoffs is None and any(answered for _, answered in self._signals):
            self._handoffs = Handoffs(self._meetings, self._fences, self._signals)
        return self._handoffs

    def _doubtful(
        self, visits: Sequence[Visit], meetings: Sequence[Meeting]
    ) -> Iterator[tuple[Array, Sequence[Visit], Sequence[Meeting]]]:
        """The groups of blocks that cannot be cleared all at once of races inside a block."""
        for columns in alike_columns(meetings, self._blocks):
            made, met = visits, meetings
            if len(columns) < self._blocks:
                met = [meeting for meeting in meetings if columns[0] in meeting.lanes.columns.index]
                made = _in_columns(visits, columns)
            made = _contested(made, met)
            if made and not all_are_safe(made, met, int(columns[0])):
                # Often only the last block differs, as it has the input's ragged end.
                others = _in_columns(made, columns[:-1])
                cleared = not others or all_are_safe(others, met, int(columns[0]))
                yield columns[-1:] if cleared else columns, made, met

    def _shared_races(self, visits: Sequence[Visit], meetings: Sequence[Meeting]) -> list[Race]:
        """Those of the first few blocks that have any."""
        for columns, made, met in self._doubtful(visits, meetings):
            done = 0
            while done < len(columns):
                some = columns[done : done + min(8 * done + 1, _MAX_BLOCKS_AT_ONCE)]
                if races := find_races(_in_columns(made, some), met, self._get_handoffs):
                    return races
                done += len(some)
        return []


def _overlapping(batches: Sequence[tuple[list[Visit], bool]]) -> Iterator[list[Visit]]:
    """The visits of each run of batches that share addresses, but for a lone one found safe."""
    if not can_conflict([visit for visits, _ in batches for visit in visits]):
        return
    runs: list[list[int]] = []
    reached = 0
    for (start, end), number in sorted((extent(v), k) for k, (v, _) in enumerate(batches)):
        if start >= reached:
            runs.append([])
        runs[-1].append(number)
        reached = max(reached, end)
    for run in runs:
        if len(run) > 1 or not batches[run[0]][1]:
            yield [visit for number in sorted(run) for visit in batches[number][0]]


def _contested(visits: Sequence[Visit], meetings: Sequence[Meeting]) -> list[Visit]:
    """Leave out the stretches between block barriers that hold only reads, or only atomics."""
    barriers = [meeting.time for meeting in meetings if meeting.members is None]
    stretches = itertools.groupby(visits, lambda visit: bisect.bisect(barriers, visit.time))
    return [
        visit for _, group in stretches if can_conflict(stretch := list(group)) for visit in stretch
    ]


def _in_columns(visits: Sequence[Visit], columns: Array) -> list[Visit]:
    kept = []
    for visit in visits:
        chosen = np.isin(visit.access.lanes.columns.index, columns)
        if part := _where(visit.access, chosen[None, :]):
            kept.append(visit._replace(access=part))
    return kept


def _where(access: Access, condition: Value) -> Access | None:
    if not (lanes := access.lanes.where(condition)):
        return None
    at = narrow(access.at, access.lanes, lanes)
    at = at if isinstance(at, Split) else expand(np.atleast_2d(at).view(np.int64))
    return access._replace(lanes=lanes, at=at)
