"""Refuse a job that cannot fit in memory, before the system ends it without a word."""

import os
import sys
from pathlib import Path

from reducelab.errors import ReducelabError

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
OVERHEAD = 300 * 2**20
BYTES_PER_OUTPUT = 128
"""Its accumulator, reference and tolerance, and the simulator's history of who wrote it."""


def require_memory(n: int, itemsize: int, outputs: int = 1) -> None:
    # Twice, for a kernel that writes to its input, or axes that the reference must transpose.
    needed = 2 * n * itemsize + outputs * BYTES_PER_OUTPUT + OVERHEAD
    if needed > (limit := host_memory()):
        raise ReducelabError(
            f"{n:,} elements need about {needed / 2**30:,.1f} GiB of memory, and this machine "
            f"has {limit / 2**30:,.1f} GiB: use a smaller input"
        )


def host_memory() -> int:
    if sys.platform == "win32":  # it never over-commits, so allocating fails cleanly by itself
        return sys.maxsize
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    texts = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.is_file()]
    return min(limits + [int(text) for text in texts if text.isdigit()])
