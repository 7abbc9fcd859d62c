"""Tells an endless loop from a slow one: the program comes back to a state that it was in before.

It is looked at while it waits in a call. All its registers that matter are then in its memory.
"""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128

from reducelab.runtime.context import Context
from reducelab.runtime.cudart.process import BadHostAddress, Process
from reducelab.sim.region import FIRST_DEVICE_SLOT, FIRST_LOCAL_SLOT, SLOT_BITS, base_of

_WRITABLE = re.compile(r"^(\w+)-(\w+) rw.(.)", re.MULTILINE)
_PIECE = 4 << 20


class States:
    def __init__(self, process: Process, context: Context) -> None:
        self._process, self._context = process, context
        self._folder = Path(f"/proc/{process.pid}")
        self._seen: dict[bytes, bytes | None] = {}
        self._copies = 0

    def forget(self) -> None:
        self._seen.clear()

    def has_recurred(self) -> bool:
        """Its large arrays are read only once the rest has recurred."""
        if not self._seen:
            self._copies = self._context.copies_out
        try:
            if len(list((self._folder / "task").iterdir())) > 1:  # the others are still running
                return False
            key = self._digest(_PIECE) + self._context.what_host_sees(self._copies)
            whole = self._digest(None) if key in self._seen else None
        except (OSError, BadHostAddress):  # It has just ended.
            return False
        before, self._seen[key] = self._seen.get(key), whole
        return whole is not None and whole == before

    def _digest(self, largest: int | None) -> bytes:
        digest = xxh3_128()
        with suppress(OSError):  # how many bytes of input it has read
            digest.update((self._folder / "io").read_bytes().partition(b"\n")[0])
        maps = (self._folder / "maps").read_text(errors="replace")
        for first, last, sharing in _WRITABLE.findall(maps):
            start, stop = int(first, 16), int(last, 16)
            if largest and (stop - start > largest or sharing == "s"):
                continue
            for address in range(start, stop, _PIECE):
                words = np.empty(min(_PIECE, stop - address) // 8, np.uint64)
                self._process.read_into(words, address)
                # A loop that allocates gets a new address every turn, which changes nothing.
                slots = words >> SLOT_BITS
                is_base = words - (slots << SLOT_BITS) == base_of(0)
                words[is_base & (slots >= FIRST_DEVICE_SLOT) & (slots < FIRST_LOCAL_SLOT)] = 1
                digest.update(words.data)
        return digest.digest()
