"""Managed and pinned memory: pages that the program and the simulator both map, at one address."""

import mmap
import os
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from reducelab.errors import ReducelabError
from reducelab.runtime.buffer import Buffer, Kind, Patch
from reducelab.runtime.cudart.process import Process
from reducelab.runtime.errors import CudaError, Status
from reducelab.runtime.log import Site
from reducelab.runtime.memory import DeviceMemory
from reducelab.sim.region import base_of, slot_of

HOST_SLOTS = 128
"""The simulator's slots that lie among the 47-bit addresses of a process."""
_READ_WRITE, _NO_ACCESS = mmap.PROT_READ | mmap.PROT_WRITE, 0
_HASHED_AT_ONCE = 1 << 20
_USAGE = re.compile(
    r"^(\w+)-.*memfd:reducelab.*\n(?:.*\n)*?Rss: +(\d+).*\n(?:.*\n)*?Swap: +(\d+)", re.M
)


@dataclass
class _Pages:
    offset: int
    mapping: mmap.mmap


class SharedPages:
    def __init__(self, process: Process, memory: DeviceMemory) -> None:
        self.page_faults = 0
        """The program's count of them, as of the call that is being served."""
        self._process, self._memory = process, memory
        self._pages: dict[int, _Pages] = {}
        self._free_slots: deque[int] | None = None
        self._file_size = 0
        self._awaited: dict[int, tuple[Patch, Site | None]] = {}
        self._touched: set[int] = set()
        self._looked_at = 0

    def allocate(self, nbytes: int, kind: Kind, name: str) -> Buffer:
        if nbytes > self._memory.capacity - self._memory.used:
            raise CudaError(Status.OUT_OF_MEMORY)
        slot, offset = self._take_slot(), self._file_size
        self._file_size += -(-nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        os.ftruncate(self._process.shared_file, self._file_size)
        mapping = mmap.mmap(self._process.shared_file, nbytes, offset=offset)
        if not self._process.map(base_of(slot), nbytes, offset, _READ_WRITE):
            raise ReducelabError(f"this system's addresses are too few for {kind} memory")
        data = np.frombuffer(mapping, np.uint8)
        buffer = self._memory.share(data, kind, name, slot, fresh=kind == "managed")
        self._pages[buffer.base] = _Pages(offset, mapping)
        if nbytes > _HASHED_AT_ONCE:
            buffer.host_wrote = partial(self._host_touched, buffer.base)
        return buffer

    def release(self, buffer: Buffer) -> None:
        """The program crashes if it uses the memory again, and is then told what it was."""
        self._protect(buffer.base, _NO_ACCESS)
        self._awaited.pop(buffer.base, None)
        self._pages.pop(buffer.base).mapping.madvise(mmap.MADV_REMOVE)
        assert self._free_slots is not None
        self._free_slots.append(slot_of(buffer.base))

    def guard(self, written: Mapping[int, Patch], launch: Site | None) -> None:
        """On a card the launch would still be running, so the host must keep off what it stores."""
        for base, patch in written.items():
            if (buffer := self._memory.find(base)) and buffer.kind == "managed":
                if base not in self._awaited:
                    self._protect(base, _NO_ACCESS)
                self._awaited[base] = patch, launch

    def launch_storing(self, address: int) -> Site | None:
        """The launch that stores there, if the host has not yet waited for it."""
        buffer = self._memory.find(address)
        if not buffer or buffer.base not in self._awaited:
            return None
        (offset, cells, mask), launch = self._awaited[buffer.base]
        cell = (address - buffer.base - offset) // cells.itemsize
        return launch if 0 <= cell < cells.size and (mask is None or mask[cell]) else None

    def lift_guards(self, address: int | None = None) -> bool:
        """All of them, or that of one buffer. Gives whether there were any."""
        bases = [
            base for base in self._awaited if address is None or slot_of(base) == slot_of(address)
        ]
        for base in bases:
            del self._awaited[base]
            self._protect(base, _READ_WRITE)
        return bool(bases)

    def _protect(self, base: int, protection: int) -> None:
        pages = self._pages[base]
        self._process.map(base, len(pages.mapping), pages.offset, protection)

    def _take_slot(self) -> int:
        if self._free_slots is None:
            maps = Path(f"/proc/{self._process.pid}/maps").read_text(errors="replace")
            used = {slot_of(int(start, 16)) for start in re.findall(r"^\w+", maps, re.M)}
            # Its heap and its mappings grow, so the slots beside theirs are left to them too.
            beside = {slot + step for slot in used for step in (-1, 0, 1)}
            self._free_slots = deque(slot for slot in range(1, HOST_SLOTS) if slot not in beside)
        if not self._free_slots:
            raise ReducelabError(
                f"the program has {len(self._pages)} managed or pinned allocations at once, "
                "which is the most that can be simulated; join some, or use cudaMalloc"
            )
        return self._free_slots.popleft()

    def _host_touched(self, base: int) -> bool:
        """Spares a timing loop the hashing of its input at every launch.

        A fresh mapping has no pages, so the program cannot touch it without a page fault, and
        the system's account of the mapping then shows the page.
        """
        if self.page_faults != self._looked_at or not self.page_faults:
            self._looked_at = self.page_faults
            account = Path(f"/proc/{self._process.pid}/smaps").read_text(errors="replace")
            idle = {int(at, 16) for at, *sizes in _USAGE.findall(account) if sizes == ["0", "0"]}
            self._touched = self._pages.keys() - idle
        if base not in self._touched:
            return False
        self._touched.remove(base)
        self._protect(base, _NO_ACCESS if base in self._awaited else _READ_WRITE)
        return True
