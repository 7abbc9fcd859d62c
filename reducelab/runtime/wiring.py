"""Finds mistakes in how a program's calls are joined up, though each call alone is legal."""

from collections.abc import Callable
from typing import NamedTuple

from reducelab.findings import Finding
from reducelab.runtime.buffer import Buffer
from reducelab.runtime.call import Call
from reducelab.runtime.log import Log, Site
from reducelab.runtime.replay import Cast
from reducelab.sim.outcome import Outcome

_MOST_UNREAD = 16


class _Partials(NamedTuple):
    """An output that nothing has read yet."""

    name: str
    kernel: str
    site: Site | None
    inputs: list[int]
    """By their addresses, so that a freed one is not kept alive."""
    length: int


class Wiring:
    """A suspicion becomes a finding only if the program ends with the results still unread."""

    def __init__(self, log: Log) -> None:
        self.unsettled: dict[int, Callable[[], None]] = {}
        """Buffers whose contents depend on the order of blocks: a fault, once they are read."""
        self._log = log
        self._unread: dict[int, _Partials] = {}
        self._suspicions: dict[int, tuple[Finding, list[Site | None]]] = {}

    def launched(self, call: Call, outcome: Outcome, cast: Cast) -> None:
        inputs = [buffer for effect, buffer in cast if effect.depends]
        for buffer in inputs:
            self.consumed(buffer)
        sources = [buffer.base for buffer in inputs]
        for buffer in call.buffers:
            buffer.idle_kernel = call.function.name * call.function.does_nothing
        loaded, site = outcome.counters.get("global_load_lanes", 0), self._log.locate()
        for base, partials in self._unread.items():
            if loaded == partials.length and sources == partials.inputs and site != partials.site:
                self._suspect_second_pass(base, partials, call, inputs[0].name)
        stored = outcome.counters.get("global_store_lanes", 0)
        outputs = [buffer for effect, buffer in cast if effect.patch and not effect.depends]
        if len(outputs) == 1 and inputs and 1 < stored < loaded:
            base, name = outputs[0].base, outputs[0].name
            self._unread[base] = _Partials(name, call.function.name, site, sources, stored)
        for effect, buffer in cast:
            if effect.patch:
                start, cells, mask = effect.patch
                fresh = start == 0 and mask is None and not effect.depends
                buffer.results = (cells.nbytes, effect.element_size) if fresh else (0, 0)
        while len(self._unread) > _MOST_UNREAD:
            del self._unread[next(iter(self._unread))]

    def copied_out(self, buffer: Buffer, start: int, stop: int) -> None:
        nbytes, size = buffer.results
        self.consumed(buffer)
        flags = buffer.written_cells(start, stop - start)
        if buffer.idle_kernel:
            self._log.report(
                "wrong-result",
                f"the host copies its result from {buffer.name}, but {buffer.idle_kernel} never "
                "stores anything",
                "The buffer still holds what it held before the launch.",
                "Have a thread store the result, as in `if (threadIdx.x == 0) out[blockIdx.x] = "
                "sum;`.",
            )
        # With no kernel at all, the program is timing the copy or showing what empty memory holds.
        elif flags is not None and not flags.any() and self._log.launches:
            self._log.report(
                "uninitialized",
                f"the host copies {stop - start:,} bytes from {buffer.name} that nothing has "
                "written",
                "They are leftovers, and not any kernel's result.",
                "Copy from the buffer that the last launch wrote, and check that some thread of "
                "that launch stores its result.",
                [buffer.site],
            )
        # A copy of one element is taken to be meant, though four floats have a length of 4 too.
        elif start == 0 and size > 1 and stop != size and stop * size == nbytes:
            finding = Finding(
                "wrong-result",
                (),
                f"the host copies {stop:,} bytes from {buffer.name}, which holds {stop:,} results "
                f"of {size} bytes each, and never reads the rest",
                "A copy's size is in bytes, not in elements, so most results never arrive.",
                f"Copy {nbytes:,} bytes: the number of elements times the size of one.",
            )
            self._suspicions[buffer.base] = finding, [self._log.locate(), buffer.site]

    def consumed(self, buffer: Buffer) -> None:
        buffer.results = 0, 0
        if report := self.unsettled.pop(buffer.base, None):
            report()
        self._unread.pop(buffer.base, None)
        self._suspicions.pop(buffer.base, None)

    def finish(self) -> None:
        for finding, sites in self._suspicions.values():
            self._log.report_at(finding, sites)
        if self.unsettled:
            self._log.note("A result depends on the order of the threads, but nothing reads it.")
        self._unread, self._suspicions, self.unsettled = {}, {}, {}

    def _suspect_second_pass(self, base: int, partials: _Partials, call: Call, wrong: str) -> None:
        right, site = partials.name, self._log.locate()
        finding = Finding(
            "wrong-result",
            (),
            f"this launch of {call.function.name} reads {partials.length:,} elements of {wrong}, "
            f"but the {partials.length:,} partial results that {partials.kernel} wrote are in "
            f"{right}, which nothing ever reads",
            "The second pass reduces a few of the original elements, not the first pass's results.",
            f"Give this launch {right} as its input.",
        )
        self._suspicions[base] = finding, [site, partials.site]
