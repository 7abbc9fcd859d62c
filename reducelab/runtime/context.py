"""The simulated CUDA context: everything that a program can ask of a card."""

from collections.abc import Callable, Sequence

import numpy as np
from xxhash import xxh3_128_digest as digest_of

from reducelab.devices.card import Card
from reducelab.devices.model.estimate import LAUNCH_US, SUSTAINED_SHARE
from reducelab.runtime.buffer import Buffer
from reducelab.runtime.call import Call
from reducelab.runtime.clock import Clock
from reducelab.runtime.errors import CudaError, Status
from reducelab.runtime.functions import Function, LoadedModule
from reducelab.runtime.launcher import Launcher
from reducelab.runtime.log import Log, Site
from reducelab.runtime.memory import CAPACITY, DeviceMemory
from reducelab.runtime.wiring import Wiring
from reducelab.sim.batch import Dimensions
from reducelab.sim.lanes import Array


class Context:
    """Addresses are integers, and the host's data is an array of bytes.

    A copy may be 2-D: its rows then lie `pitch` bytes apart on the card.
    """

    def __init__(
        self,
        card: Card,
        locate: Callable[[], Site | None] = lambda: None,
        capacity: int = CAPACITY,
    ) -> None:
        """`locate` says which of the user's lines is running."""
        self.card = card
        self.log = Log(locate=locate)
        self.memory = DeviceMemory(self.log, capacity)
        self.clock = Clock()
        self.wiring = Wiring(self.log)
        self.launcher = Launcher(card, self.memory, self.log, self.wiring)
        self.copies_out = 0

    @property
    def simulated(self) -> int:
        """How many launches were simulated, and not replayed."""
        return self.launcher.simulated

    def load(self, ptx: str, source: str | None = None, path: str | None = None) -> LoadedModule:
        """`source` is the kernels' file as the PTX spells it, and `path` as findings should."""
        return LoadedModule(self.card, self.memory, ptx, source, path or self.log.main)

    def launch(
        self,
        function: Function,
        grid: Dimensions,
        block: Dimensions,
        arguments: Sequence[bytes],
        shared: int = 0,
        stream: int = 0,
        cooperative: bool = False,
    ) -> str:
        """Gives what the kernel printed."""
        self.clock.spend(0, stream)  # nothing runs on a stream that does not exist
        call = Call(function, grid, block, arguments, shared, cooperative, self.memory)
        time_us, printed = self.launcher.launch(call)
        self.clock.spend(time_us, stream)
        return printed

    def write(self, address: int, host: Array, stream: int = 0, pitch: int = 0) -> None:
        if not host.size:
            return
        rows = np.atleast_2d(host)
        buffer, offsets = self._rows(address, len(rows), rows.shape[1], pitch, "copies to")
        self.clock.transfer(host.size, stream, "upload")
        for offset, row in zip(offsets, rows, strict=True):
            buffer.write(offset, np.ascontiguousarray(row))
        self._filled(buffer, host.size)

    def read(self, host: Array, address: int, stream: int = 0, pitch: int = 0) -> None:
        if not host.size:
            return
        rows = np.atleast_2d(host)
        buffer, offsets = self._rows(address, len(rows), rows.shape[1], pitch, "copies from")
        self.clock.transfer(host.size, stream, "download")
        self.copies_out += 1
        buffer.notice_host_writes()
        self.wiring.copied_out(buffer, offsets[0], offsets[-1] + rows.shape[1])
        for offset, row in zip(offsets, rows, strict=True):
            row[:] = buffer.read(offset, row.size)

    def copy(
        self,
        to: int,
        source: int,
        nbytes: int,
        stream: int = 0,
        rows: int = 1,
        pitch: int = 0,
        source_pitch: int = 0,
    ) -> None:
        """From the card to the card. What was unwritten is unwritten in the copy too."""
        if not nbytes * rows:
            return
        origin, starts = self._rows(source, rows, nbytes, source_pitch, "copies from")
        buffer, offsets = self._rows(to, rows, nbytes, pitch, "copies to")
        self.stream_through(2 * nbytes * rows, stream)
        origin.notice_host_writes()
        self.wiring.consumed(origin)
        for start, offset in zip(starts, offsets, strict=True):
            if origin is not buffer and origin.written_cells(start, nbytes) is None:
                buffer.write(offset, origin.read(start, nbytes))
            else:
                buffer.paste(origin.excerpt(start, nbytes)._replace(offset=offset))
        self._filled(buffer, nbytes * rows)

    def fill(
        self,
        address: int,
        pattern: bytes,
        count: int,
        stream: int = 0,
        rows: int = 1,
        pitch: int = 0,
    ) -> None:
        """Set each row to `count` copies of a pattern."""
        nbytes = len(pattern) * count
        if not nbytes * rows:
            return
        buffer, offsets = self._rows(address, rows, nbytes, pitch, "sets in")
        self.stream_through(nbytes * rows, stream)
        for offset in offsets:
            buffer.fill(offset, pattern, count)
        self._filled(buffer, nbytes * rows)

    def stream_through(self, nbytes: int, stream: int = 0) -> float:
        """Spend the time of work that only moves so many bytes, and give it."""
        time_us = LAUNCH_US + nbytes / (SUSTAINED_SHARE * self.card.bandwidth_gbs * 1e3)
        self.clock.spend(time_us, stream)
        return time_us

    def what_host_sees(self, copies_before: int) -> bytes:
        """A digest. Device memory counts only if there have been more copies out than that."""
        copies = self.copies_out > copies_before
        digests = sorted(each.digest() for each in self.memory if copies or each.is_shared)
        return digest_of(b"".join(digests) + str(self.clock.readings).encode())

    def finish(self) -> None:
        """The program has ended, so whatever it has not read it never will."""
        self.wiring.finish()

    def _rows(
        self, address: int, rows: int, width: int, pitch: int, action: str
    ) -> tuple[Buffer, range]:
        pitch = pitch or width
        if pitch < width:
            self.log.report("launch", f"rows of {width:,} bytes cannot lie {pitch:,} bytes apart")
            raise CudaError(Status.INVALID_PITCH)
        buffer, offset = self.memory.holding(address, (rows - 1) * pitch + width, action)
        return buffer, range(offset, offset + rows * pitch, pitch)

    def _filled(self, buffer: Buffer, nbytes: int) -> None:
        buffer.last_copy, buffer.idle_kernel = (self.log.locate(), nbytes), ""
