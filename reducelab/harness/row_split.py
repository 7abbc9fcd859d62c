"""How stage 11 shares out its rows among threads and blocks."""

from dataclasses import dataclass

from reducelab.devices.card import WARP, Card
from reducelab.harness.layout import SECTOR_BYTES, Layout
from reducelab.harness.program import LARGEST_BLOCK

MOST_SPLITS = 65535  # the limit on gridDim.y
WORTH_SPLITTING = 4
"""Times `loads`: each load is a wait for memory, and a second launch costs several of those."""


@dataclass(frozen=True)
class RowSplit:
    factor: int
    """Threads that share a row within a block."""
    rows: int
    """In a block."""
    columns: bool
    """Neighbouring threads take neighbouring rows, and not neighbouring elements of one row."""
    splits: int
    """Blocks that share a row. More than one takes a second pass."""
    width: int
    """Elements in one load."""

    @property
    def block(self) -> int:
        return self.factor * self.rows

    def __str__(self) -> str:
        return (
            f"factor {self.factor}, rows a block {self.rows}, blocks a row {self.splits}, "
            f"elements a load {self.width}, threads {'across' if self.columns else 'along'} rows"
        )


def choose_split(
    layout: Layout,
    card: Card,
    block: int = 256,
    factor: int | None = None,
    *,
    loads: int = 4,
    wide: bool = True,
) -> RowSplit:
    """Coalesce first, then fill the card, leaving each thread about `loads` loads or more.

    A given `factor` counts elements, as TVM's does, so it turns wide loads off.
    """
    columns, width = layout.columns, layout.packet_width if wide and not factor else 1
    count = layout.length // width
    if factor is None:
        if columns:
            fewest, most = 1, block // min(layout.rows, WARP)
        else:
            # A row's threads take at least a sector between them, and a warp's worth if it is long.
            sector = min(SECTOR_BYTES // (width * layout.itemsize), count)
            fewest, most = max(sector, min(WARP, count // loads)), block
        filling = 2 * card.sms * card.threads_per_sm // max(layout.rows, 1)
        limit = min(most, max(fewest, min(filling, count // loads)))
        factor = 1 << (max(limit, 1).bit_length() - 1)
    rows = max(block // factor, min(WARP, LARGEST_BLOCK // factor) if columns else 1)
    if columns:
        rows = min(rows, layout.rows)

    splits = 1
    if count // factor > WORTH_SPLITTING * loads:
        room = card.sms * card.resident_blocks(factor * rows) // max(-(-layout.rows // rows), 1)
        splits = max(1, min(room, count // (factor * loads), MOST_SPLITS))
    return RowSplit(factor, rows, columns, splits, width)
