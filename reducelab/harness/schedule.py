"""How a reduction along axes is shared out among threads and blocks."""

from dataclasses import dataclass, replace

from reducelab.devices.card import WARP, Card
from reducelab.harness.layout import PACKET_BYTES, SECTOR_BYTES, Layout
from reducelab.harness.program import LARGEST_BLOCK
from reducelab.harness.ragged_rows import (
    LARGEST_RUN,
    Reading,
    can_stage,
    rows_lie_within_warps,
    staging_factor,
    unstaged,
)

MOST_SPLITS = 65535  # the limit on gridDim.y
WORTH_SPLITTING = 16
"""Loads for each thread: four waits for memory, which take about as long as a second launch."""
WORTH_DOUBLING = 16
"""Narrow loads for each thread, from which it keeps twice as many in flight."""
BYTES_IN_FLIGHT = 64  # for each thread, so that half an H100's threads keep its memory busy
MOST_IN_FLIGHT = 8


@dataclass(frozen=True)
class Schedule:
    factor: int
    """Threads that share a row within a block."""
    rows: int
    """Rows that a block's threads span."""
    columns: bool = False
    """Neighbouring threads take neighbouring rows, and not neighbouring elements of one row."""
    splits: int = 1
    """Blocks that share a row. More than one takes a second pass."""
    width: int = 1
    """Elements in one load."""
    loads: int = 1
    """Loads that a thread issues before it uses any."""
    batch: int = 1
    """Rows that a thread works on at once."""
    reading: Reading = Reading.DIRECT

    @property
    def block(self) -> int:
        return self.factor * self.rows

    def __str__(self) -> str:
        return (
            f"factor {self.factor}, rows a block {self.rows * self.batch}, "
            f"blocks a row {self.splits}, elements a load {self.width}, "
            f"threads {'across' if self.columns else 'along'} rows"
            + (f", {self.reading}" if self.reading else "")
        )


def choose_schedule(
    layout: Layout,
    card: Card,
    block: int = 256,
    factor: int | None = None,
    *,
    loads: int = 4,
    packets: bool = True,
    ragged: bool = True,
) -> Schedule:
    """Coalesce first, then fill the card, with no more threads on a row than those two need.

    A given `factor` counts elements, as TVM's does, so it turns packets off. `ragged` is whether
    the kernel can stage or peel rows that are not whole sectors.
    """
    columns = layout.columns
    if factor or not packets:
        reading, width = Reading.DIRECT, 1
    elif not ragged:
        reading, width = Reading.DIRECT, layout.packet_width
    elif staging := staging_factor(layout, block):
        return given_schedule(layout, block, staging, 1, loads)
    else:
        reading, width = unstaged(layout)
    count = layout.length // width
    threads = card.sms * card.threads_per_sm
    if factor is None:
        if columns:
            fewest, most = 1, block // min(layout.rows, WARP)
        else:
            # A row's threads take at least a sector between them, and a warp's worth if it is long.
            narrowest = 1 if reading == Reading.PEELED else width
            sector = min(SECTOR_BYTES // (narrowest * layout.itemsize), count)
            fewest, most = max(sector, min(WARP, count // loads)), block
        filling = 2 * threads // max(layout.rows, 1)
        factor = _power_of_two_in(min(most, max(fewest, min(filling, count // loads))))
    rows = max(block // factor, min(WARP, LARGEST_BLOCK // factor) if columns else 1)
    if columns:
        rows = min(rows, layout.rows)

    splits = 1
    if count // factor > WORTH_SPLITTING:
        room = card.sms * card.resident_blocks(factor * rows) // max(-(-layout.rows // rows), 1)
        splits = max(1, min(room, count // (factor * loads), MOST_SPLITS))
    if width == 1 and count // (factor * splits) >= WORTH_DOUBLING:
        loads *= 2  # each brings so little
    loads = max(1, min(loads, count // factor))
    return Schedule(factor, rows, columns, splits, width, loads, reading=reading)


def given_schedule(layout: Layout, block: int, factor: int, splits: int, loads: int) -> Schedule:
    """The schedule with these numbers, and the widest loads that they allow."""
    if splits == 1 and can_stage(layout, block, factor):
        reading, width = Reading.STAGED, PACKET_BYTES // layout.itemsize
    else:
        reading, width = unstaged(layout)
    return Schedule(factor, block // factor, layout.columns, splits, width, loads, reading=reading)


def batched(schedule: Schedule, layout: Layout, card: Card, accumulator_bytes: int) -> Schedule:
    """Give each thread several rows if one leaves too few bytes in flight, and rows are plenty."""
    in_a_warp = not schedule.columns and rows_lie_within_warps(schedule.block, schedule.factor)
    if schedule.factor > 1 and not in_a_warp:
        return schedule  # its rows meet in shared memory, which has room for only one each
    if schedule.reading == Reading.PEELED:
        return schedule  # each row's packets start at a place of their own
    if schedule.reading == Reading.STAGED:
        in_flight = -(-layout.length * layout.itemsize // schedule.factor)
        most = min(MOST_IN_FLIGHT, LARGEST_RUN // (schedule.block * in_flight))
    else:
        in_flight = schedule.loads * schedule.width * layout.itemsize
        most = MOST_IN_FLIGHT // schedule.loads
    filling = card.sms * card.resident_blocks(schedule.block) * schedule.rows
    limits = (
        BYTES_IN_FLIGHT // max(in_flight, accumulator_bytes),  # both take registers
        most,
        layout.rows // filling,
    )
    return replace(schedule, batch=_power_of_two_in(min(limits)))


def _power_of_two_in(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)
