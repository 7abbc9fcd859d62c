"""Record one block of one launch: who made which value from which, step by step."""

from collections import deque
from collections.abc import Callable
from itertools import groupby

import numpy as np

from reducelab.sim.batch import Dimensions
from reducelab.sim.events import Access, Observer
from reducelab.sim.lanes import WARP, Array, Lanes, Value
from reducelab.sim.observers.trace.record import Kind, Request, Store
from reducelab.sim.observers.trace.registers import Lineage, Registers
from reducelab.sim.observers.trace.steps import Steps
from reducelab.sim.operands import elements
from reducelab.sim.ptx.dataflow import ATOMICS, LOADS
from reducelab.sim.ptx.flow import BasicBlock
from reducelab.sim.ptx.syntax import Instruction, Operand, registers
from reducelab.sim.region import Region, expand
from reducelab.sim.split import plain

MOST_INSTRUCTIONS = 50_000

SlotType = Callable[[Region, np.dtype], np.dtype]
"""Given a variable and the type that it is first accessed as: the type of its slots."""


class TraceObserver(Observer):
    def __init__(
        self,
        grid: Dimensions,
        block: Dimensions,
        block_number: int,
        register_type: np.dtype,
        slot_type: SlotType,
    ) -> None:
        self.steps = Steps(Store("registers", "register", register_type))
        self._block_number = block_number
        self._slot_type = slot_type
        self._registers = Registers(grid, block, block_number)
        self._stores: dict[Region, Store] = {}
        self._spilled: dict[tuple[Region, int, int], Lineage | None] = {}
        self._live_after: dict[Instruction, frozenset[str]] = {}
        self._column: int | None = None
        self._seen = False
        self._instructions = 0
        # The rest of the basic block that is running, and who is running it.
        self._pending: deque[Instruction] = deque()
        self._running: list[int] = []

    def on_batch(self, lanes: Lanes, blocks: Array) -> None:
        found = np.flatnonzero(blocks == self._block_number)
        if len(found) and not self._seen:
            self._column, self._seen = int(found[0]), True

    def on_batch_end(self) -> None:
        self._column = None

    def on_block(self, block: BasicBlock, lanes: Lanes) -> None:
        self._catch_up()
        if self._instructions > MOST_INSTRUCTIONS:
            self.steps.cut = f"{MOST_INSTRUCTIONS:,} warp instructions"
        self._running = self._threads(lanes)
        if self._running:
            self._instructions += len(block.instructions) * len({t // WARP for t in self._running})
            self._pending.extend(i for i in block.instructions if i.name != "shfl")
            if block.loop:
                self._show_running_total(block.live, self._running)
            elif block.instructions:
                self._live_after[block.instructions[-1]] = block.live_after

    def on_access(self, access: Access, values: list[Value]) -> None:
        instruction, _, region, lanes, at, size = access
        if not (threads := self._threads(lanes)):
            return
        self._catch_up(instruction)
        offsets = self._own(lanes, expand(at)).tolist()
        columns = [self._own(lanes, value) for value in values]
        loads = instruction.name in LOADS
        operands = elements(instruction.operands[0 if loads else 1])
        if loads:
            for operand, column in zip(operands, columns, strict=True):
                self._registers.receive(operand, threads, column)
        if region.space not in ("shared", "global"):
            self._spill(access, threads, offsets, operands)
            return

        dtype = columns[0].dtype
        if region not in self._stores:
            slot_type = self._slot_type(region, dtype)
            self._stores[region] = Store(region.name, region.space, slot_type, region.base)
        action = "load" if loads else "atomic" if instruction.name in ATOMICS else "store"
        whole = Request(
            action, instruction.place.line, self._stores[region], threads, offsets, size
        )
        if not self.steps.begin_access(whole, _by_warp(whole)):
            return
        if action == "atomic":
            operands, columns = instruction.sources[-1:], columns[-1:]
        for number, (operand, column) in enumerate(zip(operands, columns, strict=True)):
            shift = number * dtype.itemsize
            places = [offset + shift for offset in offsets]
            lineage = self._lineage_of(operand)
            if loads:
                self.steps.load(whole, places, column, lineage)
            else:
                kept = self._own(lanes, region.load(lanes, expand(at) + shift, dtype))
                self.steps.write(whole, places, column, kept, lineage)

    def on_shuffle(
        self, instruction: Instruction, lanes: Lanes, source_threads: Value, value: Value
    ) -> None:
        if not (threads := self._threads(lanes)):
            return
        self._catch_up()
        sources = self._own(lanes, source_threads).tolist()
        name = self._registers.whole(next(iter(registers(instruction.sources[0])), ""))
        sent = self._registers.column(name, threads)[:, 0]
        lineage = self._lineage_of(instruction.sources[0])
        received = self.steps.shuffle(instruction.place.line, threads, sources, sent, lineage)
        result, *in_range = elements(instruction.operands[0])
        self._registers.receive(result, threads, self._own(lanes, value))
        for flag in in_range:
            self._registers.receive(flag, threads, np.not_equal(sources, threads))
        self._lineage_of(result).update(received)

    def on_barrier(self, instruction: Instruction, lanes: Lanes, members: Value | None) -> None:
        if threads := self._threads(lanes):
            self._catch_up()
            self._show_running_total(self._live_after.get(instruction, frozenset()), threads)
            kind: Kind = "barrier" if members is None else "warp barrier"
            self.steps.add(kind, instruction.place.line, threads)

    def _catch_up(self, until: Instruction | None = None) -> None:
        """Run the arithmetic that has happened since the last event."""
        while self._pending and (until is None or until in self._pending):
            instruction = self._pending.popleft()
            self._registers.run(instruction, self._running)
            if instruction.name == "bra" and instruction.guard:
                condition = self._lineage_of(instruction.guard)
                self.steps.compare(instruction.place.line, self._running, condition)

    def _show_running_total(self, live: frozenset[str], threads: list[int]) -> None:
        """At a barrier or the end of a loop's turn, and only if the threads keep just one."""
        totals = {}
        for name in sorted(live):
            lineage = self._registers.lineage[name]
            if grown := [t for t in threads if t in lineage and len(lineage[t].cells) > 1]:
                totals[tuple(lineage[thread] for thread in grown)] = name, grown
        if len(totals) == 1:
            ((name, grown),) = totals.values()
            values = self._registers.column(name, grown)[:, 0]
            self.steps.accumulate(grown, values, self._registers.lineage[name])

    def _spill(
        self, access: Access, threads: list[int], offsets: list[int], operands: tuple[Operand, ...]
    ) -> None:
        """A thread's own arrays and its functions' arguments count as registers."""
        width = access.size // len(operands)
        for number, operand in enumerate(operands):
            lineage = self._lineage_of(operand)
            for thread, offset in zip(threads, offsets, strict=True):
                start = offset + number * width
                keys = [(access.region, thread, start + byte) for byte in range(width)]
                if access.instruction.name not in LOADS:
                    self._spilled |= dict.fromkeys(keys, lineage.get(thread))
                elif found := self._spilled.get(keys[0]):
                    lineage[thread] = found

    def _lineage_of(self, operand: Operand) -> dict[int, Lineage]:
        names = registers(operand)
        return self._registers.lineage[names[0]] if names else {}

    def _threads(self, lanes: Lanes) -> list[int]:
        """Those of the lanes that are in our block."""
        if self._column is None or self.steps.cut or self._column not in lanes.columns.index:
            return []
        return list(map(int, self._own(lanes, lanes.threads)))

    def _own(self, lanes: Lanes, value: Value) -> Array:
        """One value for each of those lanes."""
        position = int(np.flatnonzero(lanes.columns.index == self._column)[0])
        column = lanes.spread(plain(value))[:, position]
        return column if lanes.active is None else column[lanes.active[:, position]]


def _by_warp(whole: Request) -> list[Request]:
    pairs = zip(whole.threads, whole.offsets, strict=True)
    warps = [dict(group) for _, group in groupby(pairs, lambda pair: pair[0] // WARP)]
    return [whole._replace(threads=list(warp), offsets=list(warp.values())) for warp in warps]
