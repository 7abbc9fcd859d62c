"""How stage 11 reads rows that are not whole sectors, so as to fetch each sector once."""

from collections import Counter
from enum import StrEnum

from reducelab.devices.card import WARP
from reducelab.harness.layout import PACKET_BYTES, SECTOR_BYTES, Axis, Layout

LONGEST_STAGED = 1024
"""Elements. A longer row shares under 4% of its sectors, and is quicker to reduce as packets."""
LARGEST_RUN = 40 * 1024
SHORTEST_PEELED = 8 * SECTOR_BYTES
BANK_BYTES, ALL_BANKS_BYTES = 4, 128


class Reading(StrEnum):
    """The `Reading` of stages/axes.cuh."""

    DIRECT = ""
    STAGED = "staged in shared memory"
    PEELED = "ends read apart"


def rows_lie_within_warps(block: int, factor: int) -> bool:
    """Whether each row's threads are lanes of one whole warp, and so can meet by shuffles."""
    return WARP % factor == 0 and block % WARP == 0


def can_stage(layout: Layout, block: int, factor: int) -> bool:
    """A block's rows must be one run that fits in shared memory, and must meet by shuffles."""
    one_run = layout.kept == (Axis(layout.rows, layout.length),)
    short = layout.length <= LONGEST_STAGED and run_bytes(layout, block // factor) <= LARGEST_RUN
    return layout.ragged and one_run and short and rows_lie_within_warps(block, factor)


def unstaged(layout: Layout) -> tuple[Reading, int]:
    """How to read rows straight from global memory, and the elements in one load."""
    if layout.ragged and layout.length * layout.itemsize >= SHORTEST_PEELED:
        return Reading.PEELED, PACKET_BYTES // layout.itemsize
    return Reading.DIRECT, layout.packet_width


def run_bytes(layout: Layout, rows: int) -> int:
    """The shared memory for these rows, which may start anywhere in a sector."""
    return rows * layout.length * layout.itemsize + SECTOR_BYTES


def staging_factor(layout: Layout, block: int) -> int | None:
    """The threads on a row that take the fewest turns of shared memory, if any can stage it."""
    factors = [2**k for k in range(WARP.bit_length()) if can_stage(layout, block, 2**k)]
    return min(factors, key=lambda factor: _turns_for_32_rows(layout, factor), default=None)


def _turns_for_32_rows(layout: Layout, factor: int) -> int:
    word = max(layout.itemsize, BANK_BYTES)
    banks = ALL_BANKS_BYTES // word  # which is also how many lanes are served at once
    elements = (lane // factor * layout.length + lane % factor for lane in range(banks))
    words = {element * layout.itemsize // word for element in elements}
    conflict = max(Counter(each % banks for each in words).values())
    shuffles = factor.bit_length() - 1  # they pass through the same crossbar
    return factor * (-(-layout.length // factor) * conflict + shuffles)
