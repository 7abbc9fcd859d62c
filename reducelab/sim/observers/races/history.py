"""The record of accesses and barriers that races are looked for in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reducelab.sim.events import Access
from reducelab.sim.lanes import WARP, Array, Lanes, Value
from reducelab.sim.ptx.dataflow import Scope
from reducelab.sim.region import expand
from reducelab.sim.split import Split, narrow

THREAD_BITS = 10
"""A thread's identity is its block's place in the launch order, then its number in ten bits."""


class Visit(NamedTuple):
    time: int
    first_block: int
    """The place in the launch order of its batch's first column."""
    access: Access


class Signal(NamedTuple):
    """An atomic, or an access to a flag."""

    visit: Visit
    answered: bool
    """Its thread uses the value that it read."""
    waits: bool
    """Its thread repeats it until that value is the right one."""


class Race(NamedTuple):
    first: Access
    second: Access
    threads: tuple[int, int]
    """Their identities."""
    offset: int
    cause: str = ""
    """The name of the fault, if it is not simply that a barrier is missing."""

    @property
    def scope(self) -> Scope:
        return Scope(scope_of(*self.threads))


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


def scope_of(one: Value, other: Value) -> Value:
    """The `Scope` of two threads' identities, or of two arrays of them."""
    return 1 * (one // WARP != other // WARP) + (one >> THREAD_BITS != other >> THREAD_BITS)


def part_of(access: Access, condition: Value) -> Access | None:
    """The access as made by the lanes in which the condition holds."""
    if not (lanes := access.lanes.where(condition)):
        return None
    if lanes is access.lanes:
        return access
    at = narrow(access.at, access.lanes, lanes)
    at = at if isinstance(at, Split) else expand(np.atleast_2d(at).view(np.int64))
    return access._replace(lanes=lanes, at=at)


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
