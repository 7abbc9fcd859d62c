"""Do a stretch's turns, and its threads, keep out of one another's way in memory?"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from reducelab.sim.lanes import Array, Lanes, Selection
from reducelab.sim.observers.events import Access
from reducelab.sim.region import expand
from reducelab.sim.split import Split
from reducelab.sim.turns.rehearsal import Abandoned
from reducelab.sim.turns.stretch import Stretch


def in_real_lanes(stretch: Stretch, access: Access) -> Access:
    """The access as the real blocks made it. A thread has a row for each turn, if they differ."""
    real = stretch.frame.lanes
    if access.lanes is not stretch.lanes or real.active is not None:
        raise Abandoned
    at = stretch.by_turn(expand(access.at))
    if not _moves(at):
        at = at[:1]
    rows = Selection(np.tile(real.rows.index, len(at)))
    at = at.transpose(1, 0, 2).reshape(real.columns.size, -1).T
    return access._replace(lanes=Lanes(rows, real.columns), at=at)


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
        cells = np.sort(np.concatenate([expand(place.at).ravel("K") for place in places]))
        if (cells[1:] - cells[:-1] < max(place.size for place in places)).any():
            raise Abandoned


def _moves(at: Array) -> bool:
    return bool((at[1] != at[0]).any() or (at != at[0]).any())


def _stores(access: Access) -> bool:
    return access.instruction.name == "st"


def _same_place(one: Access, other: Access) -> bool:
    assert not isinstance(one.at, Split) and not isinstance(other.at, Split)
    if one.size != other.size or one.at.shape != other.at.shape:
        return False
    return bool(one.at[0, 0] == other.at[0, 0] and (one.at == other.at).all())
