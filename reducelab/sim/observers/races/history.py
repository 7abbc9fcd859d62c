"""The record of accesses and barriers that races are looked for in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reducelab.sim.lanes import Array, Lanes, Value
from reducelab.sim.observers.events import Access
from reducelab.sim.region import expand

THREAD_BITS = 10
"""A thread's identity is its block's place in the launch order, then its number in ten bits."""


class Visit(NamedTuple):
    time: int
    first_block: int
    """The place in the launch order of its batch's first column."""
    access: Access


class Meeting(NamedTuple):
    time: int
    first_block: int
    lanes: Lanes
    members: Value | None
    """A warp barrier's masks; None for a block barrier."""
    warps: tuple[Array, Array] | None = None
    """For a named barrier, whose `members` is empty: the warps that arrived, and that waited."""


class Fence(NamedTuple):
    time: int
    first_block: int
    lanes: Lanes
    device_wide: bool


class Moments(NamedTuple):
    """Some threads, each at a time."""

    who: Array
    time: Array

    def take(self, index: Array) -> "Moments":
        return Moments(self.who[index], self.time[index])


def identities(lanes: Lanes, first_block: int) -> Array:
    return lanes.flatten((first_block + lanes.columns.index << THREAD_BITS) + lanes.threads)


def unroll(visits: Sequence[Visit], grain: int | None = None) -> tuple[Array, Array, Array]:
    """An entry for each lane, in the order of execution: its cell, thread and visit.

    A cell is an address, made unique across blocks. With a `grain`, a wider access has an entry
    for each `grain` bytes.
    """
    cells, threads, counts = [], [], []
    for _, first_block, (_, _, region, lanes, at, size) in visits:
        cell = expand(at) + region.base
        if region.space == "shared":
            cell = cell - (first_block + lanes.columns.index + 1 << 32)
        cell, who = lanes.flatten(cell), identities(lanes, first_block)
        pieces = range(0, size, grain or size)
        cells += [cell + piece for piece in pieces]
        threads += [who] * len(pieces)
        counts.append(len(who) * len(pieces))
    numbers = np.arange(len(visits), dtype=np.int32).repeat(counts)
    return np.concatenate(cells), np.concatenate(threads), numbers
