"""Gather a block's loads, stores and shuffles into steps of the size that a reader thinks in.

`tile[t] += tile[t + s]` is two loads, an add and a store, but one step. A struct is stored or
shuffled field by field, but makes one cell.
"""

from reducelab.sim.lanes import Array
from reducelab.sim.observers.trace.record import Cell, Comparison, Kind, Request, Step, Store
from reducelab.sim.observers.trace.registers import Lineage

MOST_STEPS = 120
MOST_ACCESSES = 30_000

Lineages = dict[int, Lineage]
"""One register's, by thread."""


class Steps(list[Step]):
    def __init__(self, registers: Store) -> None:
        self.cut = ""
        """The limit that ended the recording early, if one did."""
        self.made_in: dict[Cell, Step] = {}
        self.comparisons: list[Comparison] = []
        self._registers = registers
        self._accesses = 0
        self._latest: dict[tuple[Store, int], Cell] = {}
        # The cells that hold what the latest shuffle sent.
        self._sent: dict[int, Cell] = {}
        self._awaits_half = False

    def add(self, kind: Kind, line: int, threads: list[int]) -> Step:
        step = Step(len(self) + 1, kind, line, threads)
        if len(self) < MOST_STEPS:
            self.append(step)
        else:
            self.cut = f"{MOST_STEPS} steps"
        return step

    def begin_access(self, whole: Request, by_warp: list[Request]) -> bool:
        """Find it a step. Returns whether there is room for it."""
        self._accesses += len(whole.threads)
        if self._accesses > MOST_ACCESSES:
            self.cut = f"{MOST_ACCESSES:,} loads and stores"
            return False
        kind: Kind = "load" if whole.action == "load" else "store"
        kind = "atomic" if whole.action == "atomic" else kind
        if self and _continues(self[-1], whole):
            step = self[-1]
            step.kind, step.line = kind, whole.line
        else:
            step = self.add(kind, whole.line, whole.threads)
        step.requests += by_warp
        return not self.cut

    def load(self, request: Request, offsets: list[int], values: Array, into: Lineages) -> None:
        store = request.store
        for thread, offset, value in zip(request.threads, offsets, values, strict=True):
            cells = []
            for slot, within, data in _pieces(store, offset, value.tobytes()):
                cell = self._latest.get((store, slot))
                if cell is None and store.space == "global":
                    cell = self._make(self[-1], Cell(store, slot, [thread], given=True))
                if cell and cell.given:
                    cell.put(within, data)
                cells += [cell] if cell else []
            if cells:
                into[thread] = Lineage(cells)

    def write(
        self, request: Request, offsets: list[int], sent: Array, kept: Array, source: Lineages
    ) -> None:
        """`kept` is what memory then held. After an atomic or a race, that may not be `sent`."""
        store, step, atomic = request.store, self[-1], request.action == "atomic"
        before = self[-2] if len(self) > 1 else step
        if before.kind == "shuffle" and all(c.threads[0] in step.threads for c in before.cells):
            within = [offset % store.dtype.itemsize for offset in offsets]
            if sent.itemsize <= self._registers.dtype.itemsize:
                self._hold(before, request.threads, sent, source, within)
        for thread, offset, mine, held in zip(request.threads, offsets, sent, kept, strict=True):
            lineage = source.get(thread)
            parents = lineage.cells if lineage else []
            lands = not atomic and mine.tobytes() == held.tobytes()
            for slot, start, data in _pieces(store, offset, held.tobytes()):
                old = cell = self._latest.get((store, slot))
                if cell is None or self.made_in[cell] is not step:
                    cell = self._make(
                        step, Cell(store, slot, [], bytearray(old.raw if old else b""))
                    )
                    cell.derive_from([old] if old and atomic else [])
                cell.put(start, data)
                if thread not in cell.threads:
                    cell.threads.insert(0 if lands else len(cell.threads), thread)
                    if lands:  # of several threads' stores, only one does
                        cell.parents.clear()
                if atomic or lands:
                    cell.derive_from(parents)
                    if lineage and not atomic and len(parents) > 1:
                        lineage.cells = [cell]

    def shuffle(
        self,
        line: int,
        threads: list[int],
        sources: list[int],
        values: Array,
        lineages: Lineages,
    ) -> Lineages:
        """Returns the lineage of what each thread received."""
        if self._is_another_field(threads, sources, lineages):
            for thread, value in zip(threads, values, strict=True):
                cell = self._sent[thread]
                if not self._awaits_half:
                    cell.put(len(cell.raw), value.tobytes())
                _settle(cell, lineages.get(thread))
        else:
            self._sent, self._awaits_half = self.accumulate(threads, values, lineages, line), False
            self.add("shuffle", line, threads).sources = sources
        # A 64-bit value takes two shuffles, and `values` has the whole of it both times.
        self._awaits_half = values.itemsize == 8 and not self._awaits_half
        return {
            thread: Lineage([self._sent[source]] if source in self._sent else [])
            for thread, source in zip(threads, sources, strict=True)
        }

    def compare(self, line: int, threads: list[int], condition: Lineages) -> None:
        """Note a branch, if it depends on more than one recorded value."""
        behind = {thread: condition[thread].cells for thread in threads if thread in condition}
        if rivals := {thread: cells for thread, cells in behind.items() if len(cells) > 1}:
            self.comparisons.append(Comparison(self[-1], len(self.made_in), line, rivals))

    def accumulate(
        self, threads: list[int], values: Array, lineages: Lineages, line: int = 0
    ) -> dict[int, Cell]:
        """Give each thread's register a cell, if it has changed since it last had one."""
        cells = {}
        for thread, value in zip(threads, values, strict=True):
            match lineages.get(thread):
                case Lineage([cell]) if self._is_own(cell, thread) and cell.raw == value.tobytes():
                    cells[thread] = cell
        fresh = [k for k, thread in enumerate(threads) if thread not in cells]
        if not fresh:
            return cells
        changed = [threads[k] for k in fresh]
        if self and self[-1].kind in ("load", "shuffle") and not self[-1].cells:
            step = self[-1]
            step.kind = "combine" if step.kind == "load" else step.kind
        else:
            lines = (lineages[thread].line for thread in changed if thread in lineages)
            step = self.add("combine", max(lines, default=0) or line, changed)
        return cells | self._hold(step, changed, values[fresh], lineages, [0] * len(fresh))

    def _hold(
        self, step: Step, threads: list[int], values: Array, lineages: Lineages, within: list[int]
    ) -> dict[int, Cell]:
        cells = {cell.slot: cell for cell in step.cells}
        for thread, value, start in zip(threads, values, within, strict=True):
            if thread not in cells:
                cells[thread] = self._make(step, Cell(self._registers, thread, [thread]))
            cells[thread].put(start, value.tobytes())
            _settle(cells[thread], lineages.get(thread))
        return cells

    def _is_another_field(self, threads: list[int], sources: list[int], lineages: Lineages) -> bool:
        """The same shuffle again, of a value that owes nothing to the first."""
        last = self[-1] if self else None
        if not last or last.cells or (last.threads, last.sources) != (threads, sources):
            return False
        return not any(
            source != thread and self._sent.get(source) in lineages[thread].cells
            for thread, source in zip(threads, sources, strict=True)
            if thread in lineages
        )

    def _is_own(self, cell: Cell, thread: int) -> bool:
        return cell.store == self._registers and cell.slot == thread

    def _make(self, step: Step, cell: Cell) -> Cell:
        step.cells.append(cell)
        self._latest[cell.store, cell.slot] = cell
        self.made_in[cell] = step
        return cell


def _settle(cell: Cell, lineage: Lineage | None) -> None:
    """From here on the register stands for the cell, not for what went into it."""
    if lineage:
        cell.derive_from(lineage.cells)
        lineage.cells = [cell]


def _continues(step: Step, access: Request) -> bool:
    if step.threads != access.threads or not step.requests:
        return False
    last = step.requests[-1]
    if step.kind == "load":
        if step.cells or access.action == "load":
            return access.action == "load" and step.line == access.line
        return access.action == "store"
    slot = access.store.dtype.itemsize
    same_place = (last.store, last.line, last.action) == (access.store, access.line, "store")
    first = next(r for r in reversed(step.requests) if r.threads[0] == access.threads[0])
    here, there = access.offsets[0], first.offsets[0]
    return (
        same_place and access.action == "store" and here != there and here // slot == there // slot
    )


def _pieces(store: Store, offset: int, data: bytes) -> list[tuple[int, int, bytes]]:
    """Each slot that these bytes fall in, where in it they start, and its share of them."""
    size, end = store.dtype.itemsize, offset + len(data)
    starts = [offset, *range((offset // size + 1) * size, end, size)]
    return [
        (start // size, start % size, data[start - offset : stop - offset])
        for start, stop in zip(starts, [*starts[1:], end], strict=True)
    ]
