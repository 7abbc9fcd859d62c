"""Does one access happen before another, on any card and in any schedule?

The simulator runs in lockstep, which hides the effects of a race. So it asks instead whether
something orders the two: a block barrier or a warp barrier here, and fences in handoffs.py.
"""

from collections.abc import Sequence

import numpy as np

from reducelab.sim.lanes import WARP, Array
from reducelab.sim.observers.races.history import (
    THREAD_BITS,
    Meeting,
    Moments,
)

_LANE_BITS = np.uint32(1) << np.arange(WARP, dtype=np.uint32)


def ordered_in_block(meetings: Sequence[Meeting], first: Moments, second: Moments) -> Array:
    """By being one thread, or by a chain of barriers from the first moment to the second."""
    ordered: Array = (first.who == second.who) & (first.time <= second.time)
    pairs = np.flatnonzero((first.who >> THREAD_BITS == second.who >> THREAD_BITS) & ~ordered)
    pairs = pairs[np.argsort(first.time[pairs], kind="stable")]
    begun = first.time[pairs].searchsorted([meeting.time for meeting in meetings]).tolist()
    told = _LANE_BITS[first.who % WARP]  # the lanes of its warp that are after the first moment
    told_warps = _warp_bit(first.who)
    undecided, admitted = pairs[:0], 0
    for meeting, end in zip(meetings, begun, strict=True):
        if end == admitted and not len(undecided):
            continue
        undecided, admitted = np.concatenate([undecided, pairs[admitted:end]]), end
        undecided = undecided[second.time[undecided] > meeting.time]
        columns = meeting.lanes.columns.index + meeting.first_block
        column, found = find(columns, first.who[undecided] >> THREAD_BITS)
        if meeting.members is None:
            ordered[undecided[found]] = True
        elif meeting.warps:
            here = undecided[found]
            arrived, waited = (
                bits[columns[column[found]] - meeting.first_block] for bits in meeting.warps
            )
            informed = waited * (arrived & told_warps[here] != 0)
            told_warps[here] |= informed
            ordered[here] = informed & _warp_bit(second.who[here]) != 0
        else:
            found &= first.who[undecided] // WARP == second.who[undecided] // WARP
            here = undecided[found]
            told[here] |= _tell(meeting, column[found], first.who[here], told[here])
            ordered[here] = told[here] & _LANE_BITS[second.who[here] % WARP] != 0
        undecided = undecided[~ordered[undecided]]
    return ordered


def _warp_bit(who: Array) -> Array:
    return np.asarray(_LANE_BITS[who // WARP % WARP])


def find(table: Array, wanted: Array) -> tuple[Array, Array]:
    """Positions in a sorted, non-empty table, and whether each value is really there."""
    position = np.minimum(table.searchsorted(wanted), len(table) - 1)
    return position, table[position] == wanted


def _tell(meeting: Meeting, column: Array, who: Array, told: Array) -> Array:
    """The lanes that meet one of the `told` lanes at this warp barrier."""
    lanes = meeting.lanes
    masks = lanes.by_warp(meeting.members, np.uint32(0))
    warp, found = find(np.unique(lanes.rows.index // WARP), who % (1 << THREAD_BITS) // WARP)
    masks = masks[column % len(masks), warp]
    heard = np.bitwise_or.reduce(masks * (masks & told[:, None] != 0), axis=1) * found
    return np.asarray(heard)
