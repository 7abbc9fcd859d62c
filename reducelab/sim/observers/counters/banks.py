"""What a warp's addresses cost: turns of the shared banks, and sectors of global memory."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import WARP, Array, Lanes, rectangle, select, whole_batch
from reducelab.sim.region import expand
from reducelab.sim.split import Part, Split

BANKS = 32
BANK_BYTES = 4
SECTOR_BYTES = 32

_ABSENT = np.int64(-1)
_PERIOD = BANKS * BANK_BYTES  # moving a whole warp by this many bytes changes no cost
_ALONE = whole_batch(1, 1)

Measure = Callable[[Array, int], Array]
"""From addresses as (columns, warps, 32) and their size: figures as (kinds, columns)."""


def _first_of_each(rows: Array) -> tuple[Array, Array]:
    """Each row sorted, and a flag on the first of each different value in it."""
    rows = np.sort(np.ascontiguousarray(rows), axis=-1)
    first = rows != _ABSENT
    first[..., 1:] &= rows[..., 1:] != rows[..., :-1]
    return rows, first


def _per_column(flags: Array) -> Array:
    return np.atleast_2d(np.count_nonzero(flags.reshape(len(flags), -1), axis=1))


def sectors(addresses: Array, size: int) -> Array:
    return _per_column(_first_of_each(addresses // SECTOR_BYTES)[1])


def repeats(addresses: Array, size: int) -> Array:
    """Lanes whose address an earlier lane of the warp has too."""
    rows, first = _first_of_each(addresses)
    return _per_column((rows != _ABSENT) & ~first)


def wavefronts(addresses: Array, size: int) -> Array:
    """Wavefronts taken, and those beyond the ideal.

    A bank gives one word a turn, to any number of lanes. Wide accesses go a half or a quarter of
    a warp at a time, and since they are aligned their first words tell the whole story.
    """
    lanes_at_once = min(WARP, _PERIOD // size)
    words, first = _first_of_each((addresses // BANK_BYTES).reshape(-1, lanes_at_once))
    slots = np.arange(len(words))[:, None] * BANKS + (words & BANKS - 1)
    turns = np.bincount(slots[first], minlength=len(words) * BANKS).reshape(-1, BANKS).max(axis=1)
    turns = turns.reshape(len(addresses), -1)
    return np.stack([turns.sum(axis=1), np.maximum(turns - 1, 0).sum(axis=1)])


def measure(what: Measure, access: Access) -> list[int]:
    """Totals over all the warps of an access."""
    lanes, at, base = access.lanes, access.at, access.region.base
    if lanes.rows.size == 1:  # a lone thread costs the same wherever it goes
        return [
            total * lanes.count
            for total in _measure_split(what, _ALONE, None, None, 0, access.size)
        ]
    if isinstance(at, Split) and lanes.active is None:
        phase = (base + at.low) % _PERIOD - at.low + at.offset
        return _measure_split(what, lanes, at.rows, at.columns, phase, access.size)
    addresses = lanes.by_warp(expand(at) + base % _PERIOD, _ABSENT)
    totals = what(addresses, access.size).sum(axis=1) * (lanes.columns.size // len(addresses))
    return [int(total) for total in totals]


@lru_cache(maxsize=1024)
def _measure_split(
    what: Measure, lanes: Lanes, rows: Part | None, columns: Part | None, offset: int, size: int
) -> list[int]:
    """Blocks differ only by where they start, so a few stand for them all."""
    starts = offset + (columns.values if columns else np.zeros(lanes.columns.size, np.int64))
    within_block = rows.values - rows.low if rows else np.zeros(1, np.int64)
    blocks = np.bincount((starts + (rows.low if rows else 0)) % _PERIOD)
    phases = np.flatnonzero(blocks)
    sample = rectangle(lanes.rows, select(np.arange(len(phases))))
    addresses = sample.by_warp(within_block[:, None] + phases, _ABSENT)
    return [int(total) for total in what(addresses, size) @ blocks[phases]]
