"""Recognise locks, and find the accesses that lack a fence after a lock is taken or a flag read.

A lock is a word that two or more threads each wait on, and afterwards write to let the next in.
"""

from typing import NamedTuple

import numpy as np

from reducelab.sim.lanes import Array
from reducelab.sim.observers.races.handoffs import Handoffs
from reducelab.sim.observers.races.history import Moments, scope_of
from reducelab.sim.observers.races.signals import Signals
from reducelab.sim.ptx.dataflow import Scope


class Unfenced(NamedTuple):
    """For each of some pairs of accesses."""

    same_lock: Array
    """Both were made while holding one lock."""
    lock: Array
    """One of them was made under that lock with no fence since taking it."""
    flag: Array
    """The second follows the read of a flag that the first's block set, with no fence between."""


class Locks:
    def __init__(self, handoffs: Handoffs) -> None:
        self.handoffs = handoffs
        reads, writes = handoffs.reads, handoffs.writes
        releases = writes.subset(~writes.having(lambda signal: signal.answered))
        waits = reads.having(lambda signal: signal.waits)
        self._takes = takes = reads.subset(waits)
        self._released = np.zeros(len(takes), np.int64)
        if not len(takes) or not len(releases):
            self._takes = takes.subset(self._released > 0)
            return
        swaps = takes.having(lambda signal: signal.visit.access.instruction.swaps)
        own, has_own = releases.next_on(takes.moments, takes.cell, by_block=False)
        blocks, has_blocks = releases.next_on(takes.moments, takes.cell, by_block=True)
        release, found = np.where(has_own, own, blocks), has_own | (swaps & has_blocks)
        later = Moments(takes.moments.who, takes.moments.time + 1)
        again, retried = takes.next_on(later, takes.cell, by_block=False)
        found &= ~retried | (releases.turn[release] < takes.turn[again])
        # At a barrier made from a counter, a thread writes the word before it waits.
        begun = Moments(takes.moments.who, np.zeros_like(takes.moments.time))
        arrival, _ = releases.next_on(begun, takes.cell, by_block=False)
        found &= swaps | (arrival == release)
        cell, _ = np.unique([takes.cell[found], takes.moments.who[found]], axis=1)
        found &= np.bincount(cell, minlength=takes.cell.max() + 1)[takes.cell] > 1
        self._takes, self._swaps = takes.subset(found), swaps[found]
        self._released = releases.moments.time[release[found]]

    def unfenced(self, first: Moments, second: Moments, cached: Array) -> Unfenced:
        """`cached` says whether the second access may be served from its own SM's cache."""
        handoffs, wide = self.handoffs, scope_of(first.who, second.who) == Scope.GRID
        reads = handoffs.reads
        read, flag = self._latest(reads, second)
        flag &= ~reads.having(lambda signal: signal.visit.access.instruction.place.trusted)[read]
        flag &= handoffs.writes.next_on(first, reads.cell[read], by_block=True)[1]
        flag &= ~handoffs.fenced(reads.moments.take(read), second, wide)
        takes = self._takes
        if not len(takes):
            return Unfenced(np.zeros_like(flag), np.zeros_like(flag), flag)
        (one, held), (other, also_held) = self._held(first), self._held(second)
        same = held & also_held & (takes.cell[one] == takes.cell[other]) & (one != other)
        # Whoever swaps first gets the lock, so either thread could have come second. Threads that
        # take turns come in a known order, and a volatile access is enough for them.
        lock = self._swaps[one] & ~handoffs.fenced(takes.moments.take(one), first, wide)
        needs_one = self._swaps[other] | cached
        lock |= needs_one & ~handoffs.fenced(takes.moments.take(other), second, wide)
        return Unfenced(same, same & lock, flag)

    def _held(self, moments: Moments) -> tuple[Array, Array]:
        take, found = self._latest(self._takes, moments)
        return take, found & (moments.time < self._released[take])

    def _latest(self, signals: Signals, moments: Moments) -> tuple[Array, Array]:
        """Each thread's own last signal, or else its block's, if a barrier has passed that on."""
        own, has_own = signals.last_before(moments, by_block=False)
        blocks, found = signals.last_before(moments, by_block=True)
        found &= self.handoffs.in_block(signals.moments.take(blocks), moments)
        return np.where(has_own, own, blocks), has_own | found
