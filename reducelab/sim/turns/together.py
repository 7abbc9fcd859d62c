"""Decide when a loop's next turns can run together, and make a rehearsed stretch count."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from reducelab.sim.batch import Batch
from reducelab.sim.frame import Frame
from reducelab.sim.ptx.dataflow import Dataflow, Role
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.region import shifted, slot_of
from reducelab.sim.turns.accumulators import accumulators_of
from reducelab.sim.turns.body import ALWAYS, Body, body_of
from reducelab.sim.turns.hazards import require_independent
from reducelab.sim.turns.rehearsal import Abandoned
from reducelab.sim.turns.stretch import Shorter, Stretch
from reducelab.sim.watchdog import Watchdog

FEWEST_TURNS = 12
# A stretch's tables stay in the processor's cache, and its indices do not flood ours.
MOST_LANES = 1 << 16
_MOST_COLUMNS = 1 << 15
_MOST_COLUMNS_WITH_BRANCHES = 1 << 13
_WORK_OF_A_STRETCH = 100


@dataclass
class _Outlook:
    """What a loop's earlier stretches have taught."""

    next_try: int = FEWEST_TURNS
    turns: int = MOST_LANES


class TurnsTogether:
    def __init__(self, batch: Batch, watchdog: Watchdog) -> None:
        self._batch, self._watchdog = batch, watchdog
        self._outlooks: dict[BasicBlock, _Outlook] = defaultdict(_Outlook)

    def skip_ahead(self, turn: BasicBlock, frame: Frame) -> bool:
        """The frame is at the end of a turn. If this returns True, it is at that of a later one."""
        lanes, outlook, done = frame.lanes, self._outlooks[turn], self._watchdog.visits[turn.index]
        if done < outlook.next_try or lanes.area * FEWEST_TURNS > MOST_LANES:
            return False
        body = _plain_body(turn, self._batch.launch.program.dataflow)
        if not body or not frame.tainted.isdisjoint(body.inputs) or not self._all_agree(body):
            outlook.next_try = 2 * done
            return False
        branches = any(node.when != ALWAYS for node in body.nodes) or len(body.taken) > 1
        columns = _MOST_COLUMNS_WITH_BRANCHES if branches else _MOST_COLUMNS
        turns = min(
            outlook.turns,
            MOST_LANES // lanes.area,
            columns // lanes.columns.size,
            self._watchdog.turns_to_checkpoint(turn),
        )
        if turns < FEWEST_TURNS:
            return False
        while turns >= FEWEST_TURNS:
            self._batch.launch.work += _WORK_OF_A_STRETCH
            try:
                self._run(turn, Stretch(body, frame, turns))
            except Shorter as shorter:
                turns = shorter.turns
                if not shorter.at_exit:
                    outlook.turns = max(turns // 2, FEWEST_TURNS)
            except Abandoned:
                turns //= 8
            else:
                if turns == outlook.turns:
                    outlook.turns += turns // 2
                return True
        outlook.next_try = done + done // 4 + FEWEST_TURNS
        return False

    def _all_agree(self, body: Body) -> bool:
        loop = {block: when == ALWAYS for block, when in body.entered.items()}
        return all(observer.takes_turns_together(loop) for observer in self._batch.observers)

    def _run(self, turn: BasicBlock, stretch: Stretch) -> None:
        stretch.rehearse()
        batch, frame, body, layouts = self._batch, stretch.frame, stretch.body, stretch.layouts
        made = [stretch.rehearsal.made[n] for n in body.nodes if n in stretch.rehearsal.made]
        written = {access.region.base for access, _ in made if access.instruction.name == "st"}
        accesses = []
        for access, values in made:
            region = batch.region(slot_of(access.region.base))
            assert region
            access = access._replace(region=region)
            can_race = region.watched or region.base in written
            accesses.append((access, layouts.real_access(access) if can_race else None, values))
        require_independent([a for _, a, _ in accesses if a], stretch.turns, frame.lanes.count)

        # Nothing can go wrong from here on.
        for access, real, values in accesses:
            if real and real.instruction.name == "st":
                real.region.watched = True
                for number, value in enumerate(values):
                    at = shifted(real.at, number * value.itemsize)
                    real.region.store(real.lanes, at, layouts.as_rows(value, real.lanes), None)
            for observer in batch.observers:
                observer.on_turns_access(access, real)
        self._announce_blocks(stretch)
        for register, end in body.carried.items():
            frame[register] = layouts.in_last_turn(stretch.values[end])
        frame.written.update(body.carried)

    def _announce_blocks(self, stretch: Stretch) -> None:
        body, values = stretch.body, stretch.values
        for block, when in body.entered.items():
            if not (lanes := stretch.lanes.where(values[when])):
                continue
            self._watchdog.visits[block.index] += stretch.turns
            taken = rest = None
            if block in body.taken and block not in body.exits:
                taken = stretch.lanes.where(values[body.taken[block]])
                rest = stretch.lanes.where(values[when] & ~values[body.taken[block]])
            for observer in self._batch.observers:
                observer.on_block(block, lanes)
                if taken and rest:
                    observer.on_divide(block.instructions[-1], lanes, taken, rest)


@lru_cache(maxsize=256)
def _plain_body(turn: BasicBlock, dataflow: Dataflow) -> Body | None:
    """The body, if it has no signals, and no address depends on the last turn's load."""
    body = None if dataflow.loops[turn].waits else body_of(turn, dataflow)
    if not body:
        return None
    cycles = {node for group in accumulators_of(body) for node in group.cycle}
    for node in body.nodes:
        if (access := node.instruction) and (access.address or access.name == "atom"):
            is_plain = dataflow.role(access) in (Role.READ, Role.WRITE)
            if not is_plain or node in cycles or "local" in access.modifiers:
                return None
    return body
