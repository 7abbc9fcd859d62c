"""Find loads through the read-only cache of what the same launch has written.

That cache is not told of writes, so no barrier or fence makes such a load safe. A load that comes
before the write is safe, and is usual where a kernel works in place.
"""

from collections.abc import Sequence

import numpy as np

from reducelab.sim.observers.races.alike_blocks import extent
from reducelab.sim.observers.races.history import Race, Visit, unroll
from reducelab.sim.ptx.dataflow import LOADS


def stale_reads(visits: Sequence[Visit]) -> list[Race]:
    """One for each load instruction that has any. The visits are to one region, in order."""
    loads = [visit for visit in visits if "nc" in visit.access.instruction.modifiers]
    if not loads:
        return []
    writes = [visit for visit in visits if visit.access.instruction.name not in LOADS]
    writes = [write for write in writes if write.time < loads[-1].time]
    if not writes:
        return []
    start, end = extent(writes)
    loads = [v for v in loads if v.time > writes[0].time and _overlap(extent([v]), (start, end))]
    if not loads:
        return []
    grain = min(visit.access.size for visit in (*loads, *writes))
    written, writer, write = unroll(writes, grain)
    written, earliest = np.unique(written, return_index=True)
    cell, reader, load = unroll(loads, grain)
    slot = np.minimum(written.searchsorted(cell), len(written) - 1)
    writer, write = writer[earliest[slot]], write[earliest[slot]]
    write_time, load_time = (np.array([v.time for v in each]) for each in (writes, loads))
    stale = np.flatnonzero((written[slot] == cell) & (write_time[write] < load_time[load]))
    races = {}
    for k in stale[np.unique(load[stale], return_index=True)[1]][::-1]:
        first, second = writes[write[k]].access, loads[load[k]].access
        threads, offset = (int(writer[k]), int(reader[k])), int(cell[k] - first.region.base)
        races[second.instruction] = Race(first, second, threads, offset, "read-only cache")
    return list(races.values())


def _overlap(one: tuple[int, int], other: tuple[int, int]) -> bool:
    return one[0] < other[1] and other[0] < one[1]
