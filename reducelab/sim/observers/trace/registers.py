"""One block's registers: what each holds, and which recorded values it was made from.

Observers hear of memory and shuffles but not of arithmetic, which would slow every launch. So
the block's arithmetic is run again here, by the simulator's own steps, on the values it loaded.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from reducelab.sim.arithmetic import arithmetic_step
from reducelab.sim.batch import Dimensions
from reducelab.sim.frame import Frame
from reducelab.sim.lanes import WARP, Array, Value, rectangle, select
from reducelab.sim.observers.trace.record import Cell
from reducelab.sim.operands import Unsupported, elements, writer
from reducelab.sim.ptx.dataflow import ATOMICS, CLOCKS, LOADS
from reducelab.sim.ptx.syntax import Immediate, Instruction, Operand, Register, Symbol, registers
from reducelab.sim.split import UNSIGNED, cast, plain
from reducelab.sim.warps import meet

_step_of = lru_cache(maxsize=4096)(arithmetic_step)


@dataclass(eq=False)
class Lineage:
    """The cells behind a register. Copies of a register share one, so they change together."""

    cells: list[Cell]
    line: int = 0
    """Where the last of them was combined in."""


class Registers:
    def __init__(self, grid: Dimensions, block: Dimensions, block_number: int) -> None:
        self._threads = prod(block)
        everyone = np.arange(self._threads)
        specials: dict[str, Any] = {"%laneid": everyone % WARP, "WARP_SZ": WARP}
        for name, values in (
            ("tid", np.unravel_index(everyone, block, order="F")),
            ("ctaid", np.unravel_index(block_number, grid, order="F")),
            ("ntid", block),
            ("nctaid", grid),
        ):
            specials |= {f"%{name}.{axis}": each for axis, each in zip("xyz", values, strict=True)}
        self._bits = {name: np.full(self._threads, v, np.uint32) for name, v in specials.items()}
        self._wholes: dict[str, str] = {}
        self._unknown: set[str] = set()  # no event tells what an atomic or a clock answered
        self.lineage: dict[str, dict[int, Lineage]] = defaultdict(dict)
        """By register, then thread."""

    def column(self, name: str, threads: list[int]) -> Array:
        """A variable's address reads as zero: each access comes with its own."""
        bits = self._bits.get(name)
        return np.zeros((len(threads), 1), np.uint64) if bits is None else bits[threads, None]

    def whole(self, name: str) -> str:
        """The 64-bit register that this one is half of, or else itself."""
        return self._wholes.get(name, name)

    def receive(self, operand: Operand, threads: list[int], values: Array) -> None:
        """Take a value from a load or a shuffle."""
        frame = _Frame(self, threads)
        writer(operand, values.dtype)(frame, values[:, None])
        self._keep(frame, registers(operand), threads)

    def run(self, instruction: Instruction, threads: list[int]) -> None:
        """What a load writes is only forgotten here: its event brings the rest."""
        if not instruction.writes:
            return
        inherited = {}
        known = instruction.name in LOADS
        if instruction.name not in (*LOADS, *ATOMICS):
            inherited = self._inherit(instruction, threads)
            known = self._compute(instruction, threads) and self._unknown.isdisjoint(
                instruction.reads
            )
        for name in instruction.writes:
            (self._unknown.discard if known else self._unknown.add)(name)
            self._wholes.pop(name, None)
            for thread in threads if self.lineage[name] else ():
                self.lineage[name].pop(thread, None)
            self.lineage[name].update(inherited)
        if _halves(instruction) and inherited:
            self._wholes |= dict.fromkeys(instruction.writes, self.whole(instruction.reads[0]))

    def _compute(self, instruction: Instruction, threads: list[int]) -> bool:
        """Returns whether it could."""
        if any(Symbol(clock) in instruction.sources for clock in CLOCKS):
            return False
        frame = _Frame(self, threads)
        try:
            if instruction.name == "activemask":
                frame[instruction.writes[0]] = frame.lanes.active_mask
            elif instruction.is_warp_wide:
                meet([(instruction, frame)])
            else:
                _step_of(instruction)(frame)
        except Unsupported:  # a vote at a barrier, or something that is about to stop the launch
            return False
        self._keep(frame, instruction.writes, threads)
        return True

    def _keep(self, frame: Frame, names: tuple[str, ...], threads: list[int]) -> None:
        for name in names:
            value = plain(frame[name])
            dtype = value.dtype if value.dtype.kind == "b" else UNSIGNED[value.dtype.itemsize]
            bits = self._bits.setdefault(name, np.zeros(self._threads, dtype))
            bits[threads] = np.ravel(cast(value, bits.dtype))

    def _inherit(self, instruction: Instruction, threads: list[int]) -> dict[int, Lineage]:
        if not any(self.lineage[name] for name in instruction.reads):
            return {}
        inherited = {}
        for thread in threads:
            mates = [thread]
            if instruction.name == "redux":
                mates = [other for other in threads if other // WARP == thread // WARP]
            names = self._operands_used(instruction, thread)
            found = (self.lineage[name].get(mate) for name in names for mate in mates)
            parts = list(dict.fromkeys(filter(None, found)))
            if len(parts) == 1:
                inherited[thread] = parts[0]
            elif parts:
                cells = dict.fromkeys(cell for part in parts for cell in part.cells)
                inherited[thread] = Lineage(list(cells), instruction.place.line)
        return inherited

    def _operands_used(self, instruction: Instruction, thread: int) -> tuple[str, ...]:
        """A select owes nothing to the operand that it passed over."""
        if instruction.name != "selp":
            return instruction.reads
        yes, no, condition = instruction.sources
        if not self._unknown.isdisjoint(registers(condition)):
            return instruction.reads
        holds = all(self.column(name, [thread]).item() for name in registers(condition))
        return registers(yes if holds else no, condition)


class _Frame(Frame):
    """Some threads of the block. It belongs to no batch, so it finds no faults."""

    def __init__(self, owner: Registers, threads: list[int]) -> None:
        self._owner, self._threads = owner, threads
        self.lanes = rectangle(select(np.array(threads)), select(np.arange(1)))
        self.tainted = set()

    def __missing__(self, name: str) -> Value:
        return self._owner.column(name, self._threads)


def _halves(instruction: Instruction) -> bool:
    """Whether it takes a 64-bit value apart, as a shuffle of one must."""
    if instruction.name == "shr" and instruction.opcode.endswith("64"):
        return instruction.sources[1] == Immediate("32")
    if instruction.name != "mov" and instruction.opcode != "cvt.u32.u64":
        return False
    widths = [
        {each.bits for each in elements(operand) if isinstance(each, Register)}
        for operand in instruction.operands
    ]
    return widths == [{32}, {64}]
