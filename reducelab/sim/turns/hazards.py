"""Do a stretch's turns, and its threads, keep out of one another's way in memory?"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import Array
from reducelab.sim.region import expand
from reducelab.sim.split import Split
from reducelab.sim.turns.rehearsal import Abandoned


def require_independent(accesses: Sequence[Access], turns: int, threads: int) -> None:
    """Each cell of a written array must have one thread, which reads it only before writing it.

    The accesses are in real lanes, and in the order of the loop's body.
    """
    by_array: dict[int, list[Access]] = defaultdict(list)
    for access in accesses:
        by_array[access.region.base].append(access)
    for made in by_array.values():
        if not any(map(_stores, made)):
            continue
        places: list[Access] = []
        for access in made:
            same = next((k for k, other in enumerate(places) if _same_place(access, other)), None)
            if same is None:
                places.append(access)
            elif _stores(places[same]) and not _stores(access):
                raise Abandoned
            elif not _stores(places[same]):
                if _stores(access) and access.lanes.count < turns * threads:  # the next turn's read
                    raise Abandoned
                places[same] = access
        cells = np.sort(np.concatenate([*map(_cells, places)]))
        if (cells[1:] - cells[:-1] < max(place.size for place in places)).any():
            raise Abandoned


def _cells(access: Access) -> Array:
    cells = expand(access.at)
    if access.region.space == "shared":  # each block has its own
        cells = cells + np.arange(cells.shape[1]) * 2 * access.region.nbytes
    return cells.ravel("K")


def _stores(access: Access) -> bool:
    return access.instruction.name == "st"


def _same_place(one: Access, other: Access) -> bool:
    assert not isinstance(one.at, Split) and not isinstance(other.at, Split)
    if one.size != other.size or one.at.shape != other.at.shape:
        return False
    return bool(one.at[0, 0] == other.at[0, 0] and (one.at == other.at).all())
