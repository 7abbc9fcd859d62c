"""The instructions through which the order of threads can show: atomics, flags, __activemask."""

from reducelab.sim.ptx.dataflow import ATOMICS, LOADS, Dataflow
from reducelab.sim.ptx.flow import BasicBlock, exits_of, feeding, instructions_in
from reducelab.sim.ptx.syntax import Instruction, Symbol, registers

_FLAG_MODIFIERS = {"volatile", "relaxed", "acquire", "release"}
_COMMUTING = {"add", "min", "max", "and", "or", "xor", "inc", "dec"}
GRID_WORKSPACE = ("%envreg1", "%envreg2")
"""The high and low words of the address where a cooperative launch's blocks count arrivals."""


class Signals:
    def __init__(self, blocks: list[BasicBlock], dataflow: Dataflow) -> None:
        instructions = instructions_in(blocks)
        self.accesses = [
            i for i in instructions if i.name in ATOMICS or (dataflow.listens and _is_flag(i))
        ]
        self._heard = [i for i in self.accesses if dataflow.read_registers & set(i.writes)]
        self.active_masks = [i for i in instructions if i.name == "activemask"]
        self.has_grid_barrier = any(Symbol(GRID_WORKSPACE[0]) in i.sources for i in instructions)
        self.waits_for_blocks = any(
            loop.waits and self._awaits_a_block(turn) for turn, loop in dataflow.loops.items()
        )

    @property
    def order_matters(self) -> bool:
        """Atomics of one kind that nobody listens to give one result in any order, to rounding."""
        kinds = {next((m for m in i.modifiers if m in _COMMUTING), None) for i in self.accesses}
        return bool(self._heard) or None in kinds or len(kinds) > 1

    @property
    def lines(self) -> tuple[int, ...]:
        """Where to look when an answer depends on the order: at the last read of a signal first."""
        suspects = [*self.active_masks, *self._heard[::-1], *self.accesses[::-1]]
        return tuple(dict.fromkeys(i.place.line for i in suspects if i.place.line))

    def _awaits_a_block(self, turn: BasicBlock) -> bool:
        inside = instructions_in(turn.loop)
        polls = {i for i in inside if i in self._heard and not is_within_block(i)}
        polls -= {i for i in polls if is_retried(i, inside)}
        ending = feeding(inside, exit_guards(turn), lambda i: i.name not in (*LOADS, *ATOMICS))
        counts = any(i.name == "add" for i in ending)
        return bool(polls & ending if counts else polls)


def exit_guards(turn: BasicBlock) -> list[str]:
    return [name for branch in exits_of(turn) for name in branch.reads]


def is_within_block(signal: Instruction) -> bool:
    return any(modifier == "cta" or modifier.startswith("shared") for modifier in signal.modifiers)


def is_retried(atomic: Instruction, loop: list[Instruction]) -> bool:
    """A compare-and-swap that expects what it last saw. It waits for nobody: one rival must win."""
    return "cas" in atomic.modifiers and any(
        i.name in (*LOADS, *ATOMICS)
        for i in feeding(loop, registers(atomic.sources[1]), lambda i: i.name not in LOADS)
    )


def _is_flag(access: Instruction) -> bool:
    return access.name in (*LOADS, "st") and not _FLAG_MODIFIERS.isdisjoint(access.modifiers)
