"""A stretch's accesses to one array, in the order that they would have had turn by turn.

That order tells whether threads keep out of one another's way, whether each load saw the right
value, and what the array holds afterwards.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reducelab.sim.atomics import atomic_operation
from reducelab.sim.lanes import Array, Lanes, Value, assemble
from reducelab.sim.ptx.dataflow import ATOMICS, LOADS
from reducelab.sim.region import Offsets, Region, expand, shifted
from reducelab.sim.split import UNSIGNED, narrow
from reducelab.sim.turns.body import Node
from reducelab.sim.turns.layouts import Layouts
from reducelab.sim.turns.rehearsal import Made
from reducelab.sim.turns.setbacks import Abandoned
from reducelab.sim.turns.views import Guesses

_MOST_REWRITES = 3  # a cell that is stored to more often is taken to hold a running total


class _Piece(NamedTuple):
    """One element of an access."""

    node: Node
    name: str
    lanes: Lanes
    at: Offsets
    value: Value


class _Queues(NamedTuple):
    """The entries cell by cell, and each cell's in order. All but `order` are sorted so."""

    order: Array
    stores: Array
    opens: Array
    """Whether it is its cell's first."""
    latest: Array
    """The place of the latest store."""
    after_store: Array
    last: Array
    """Not sorted: whether it is its cell's last store."""
    most_stores: int


class Ledger:
    """It has an entry for each lane of each piece."""

    def __init__(self, region: Region, made: dict[Node, Made], layouts: Layouts) -> None:
        self._region, self._layouts = region, layouts
        self._instructions = {access.instruction for access, *_ in made.values()}
        self._pieces = [
            _Piece(node, it.instruction.name, it.lanes, shifted(it.at, k * value.itemsize), value)
            for node, (it, values, _) in made.items()
            for k, value in enumerate(values)
        ]
        self._counts = [piece.lanes.count for piece in self._pieces]
        self.writes = any(piece.name not in LOADS for piece in self._pieces)
        self._atomic = any(piece.name in ATOMICS for piece in self._pieces)
        self._queues: _Queues | None = None
        """None if each cell is used only once."""

    def first_wrong_turn(
        self, guesses: Guesses, attempt: int, before: "Ledger | None"
    ) -> int | None:
        """The first in which a load saw the wrong value, if any. Then `guesses` is made better.

        `before` is the last attempt's ledger. Its sort still holds if only the values changed.
        """
        if self._atomic and len({i.opcode for i in self._instructions}) > 1:
            raise Abandoned
        if self._atomic or not self.writes or (not attempt and self._all_apart()):
            self._require_defined(None)
            guessed = [guesses.pop(piece.node, None) for piece in self._pieces]
            return 0 if any(guessed) else None
        if len({piece.value.itemsize for piece in self._pieces}) > 1:
            raise Abandoned
        known = before._queues if before and self._has_places_of(before) else None
        self._queues = known or self._sorted()
        order, stores, opens, latest, after_store, _, most_stores = self._queues
        if not (after_store & ~stores).any() and not any(p.node in guesses for p in self._pieces):
            self._require_defined(None)
            return None

        self._require_defined(_unsorted(order, after_store))
        bits = UNSIGNED[self._pieces[0].value.itemsize]
        seen = self._entries(lambda piece: piece.value.view(bits))[order]
        held = self._entries(lambda piece: self._held(piece).view(bits))[order]
        right = np.where(after_store, seen[latest], held)
        if not (wrong := right != seen).any():
            return None
        if most_stores > _MOST_REWRITES:
            dtype = next(piece.value.dtype for piece in self._pieces if piece.name in LOADS)
            if attempt == 0 and dtype.kind == "f":  # added to zero, a term shows all its digits
                right, after_store = np.zeros_like(right), np.ones_like(after_store)
            else:
                right = _as_totals(seen.view(dtype), right.view(dtype), stores, opens).view(bits)
        self._guess(guesses, _unsorted(order, after_store), _unsorted(order, right))
        return int(self._turns[order[wrong]].min())

    def commit(self) -> bool:
        """Make the writes. Returns whether an atomic changed anything."""
        region, pieces = self._region, self._pieces
        region.watched |= self.writes and region.space != "local"
        if self._atomic:
            order = np.argsort(_narrowest(self._turns), kind="stable")
            before, terms = self._entries(self._held), self._entries(lambda piece: piece.value)
            apply = atomic_operation(next(iter(self._instructions)).modifiers)
            cells = self._cells[order] // before.itemsize
            after = _unsorted(order, apply(cells, before[order], [terms[order]], False)[1])
            for piece, values in zip(pieces, self._by_piece(after), strict=True):
                region.store(self._real(piece.lanes), piece.at, values, None)
            return before.tobytes() != after.tobytes()
        lasts = self._by_piece(self._queues.last) if self._queues else [np.True_] * len(pieces)
        for (_, name, lanes, at, value), last in zip(pieces, lasts, strict=True):
            if name == "st" and (kept := lanes.where(last)):
                if kept is not lanes:
                    at = np.atleast_2d(narrow(expand(at), lanes, kept))
                region.store(self._real(kept), at, narrow(value, lanes, kept), None)
        return False

    def _sorted(self) -> _Queues:
        order = np.lexsort((_narrowest(self._turns), _narrowest(self._cells)))
        cells, places = self._cells[order], np.arange(len(order))
        stores = np.repeat([piece.name == "st" for piece in self._pieces], self._counts)[order]
        opens = np.append(True, cells[1:] != cells[:-1])
        openings, groups = np.flatnonzero(opens), opens.cumsum() - 1
        latest = np.maximum.accumulate(np.where(stores, places, -1))
        last = latest[np.append(openings[1:], len(order)) - 1]
        written = last >= openings
        if self._layouts.real.count > 1:
            who = self._entries(self._who)[order]
            if ((who[1:] != who[:-1]) & ~opens[1:] & written[groups[1:]]).any():
                raise Abandoned
        is_last = np.zeros(len(order), bool)
        is_last[order[last[written]]] = True
        most_stores = int(np.add.reduceat(stores, openings, dtype=int).max())
        return _Queues(
            order, stores, opens, latest, latest >= openings[groups], is_last, most_stores
        )

    def _has_places_of(self, other: "Ledger") -> bool:
        # Equal lanes are the same object, unless they have a mask.
        mine, theirs = ([(p.node, p.lanes) for p in each._pieces] for each in (self, other))
        return mine == theirs and np.array_equal(self._cells, other._cells)

    def _all_apart(self) -> bool:
        cells = np.sort(self._cells)
        return bool((np.diff(cells) >= max(piece.value.itemsize for piece in self._pieces)).all())

    def _require_defined(self, excused: Array | None) -> None:
        if self._region.all_defined:
            return
        excuses: Iterable[Value] = [np.False_] * len(self._pieces)
        if excused is not None:
            excuses = self._by_piece(excused)
        for (_, name, lanes, at, value), excuse in zip(self._pieces, excuses, strict=True):
            if name != "st":
                marks = self._region.marks(self._real(lanes), at, value.itemsize)
                if marks is not None and lanes.where((marks != 0) & ~excuse):
                    raise Abandoned

    def _guess(self, guesses: Guesses, guessed: Array, bits: Array) -> None:
        whole = self._layouts.lanes
        guesses.update((piece.node, []) for piece in self._pieces if piece.name in LOADS)
        for piece, *tables in zip(self._pieces, *map(self._by_piece, (guessed, bits)), strict=True):
            if piece.name in LOADS:
                where, what = (assemble(whole, [(piece.lanes, table)], 0) for table in tables)
                guesses[piece.node].append((where, what))

    def _real(self, lanes: Lanes) -> Lanes:
        return self._layouts.for_region(lanes, self._region.space)

    def _held(self, piece: _Piece) -> Value:
        return self._region.load(self._real(piece.lanes), piece.at, piece.value.dtype)

    def _who(self, piece: _Piece) -> Value:
        return piece.lanes.threads * self._layouts.width + self._block(piece)

    def _block(self, piece: _Piece) -> Value:
        return piece.lanes.columns.index % self._layouts.width if self._layouts.width > 1 else 0

    @cached_property
    def _cells(self) -> Array:
        """Offsets, with each block's or thread's own memory set apart."""
        owner = {"shared": self._block, "local": self._who}.get(self._region.space, lambda _: 0)
        room = (self._region.nbytes | 15) + 1
        return self._entries(lambda piece: expand(piece.at) + owner(piece) * room)

    @cached_property
    def _turns(self) -> Array:
        return self._entries(lambda piece: piece.lanes.columns.index // self._layouts.width)

    def _entries(self, of: Callable[[_Piece], Value]) -> Array:
        return np.concatenate([piece.lanes.flatten(of(piece)) for piece in self._pieces])

    def _by_piece(self, entries: Array) -> Iterable[Array]:
        parts = np.split(entries, np.cumsum(self._counts[:-1], dtype=int))
        return [p.lanes.unflatten(part) for p, part in zip(self._pieces, parts, strict=True)]


def _narrowest(keys: Array) -> Array:
    """NumPy sorts keys of 16 bits several times faster."""
    keys = keys - keys.min()
    keys //= math.gcd(int(np.bitwise_or.reduce(keys)), 16)
    return np.asarray(keys, np.min_scalar_type(keys.max()))


def _unsorted(order: Array, values: Array) -> Array:
    original = np.empty_like(values)
    original[order] = values
    return original


def _as_totals(seen: Array, right: Array, stores: Array, opens: Array) -> Array:
    """What the loads would see, if each store adds to the load before it what it did this time."""
    adds = stores & ~opens & ~np.roll(stores, 1)
    afresh = opens | (stores & ~adds)
    totals = afresh.cumsum() - 1
    terms = np.where(adds, seen - np.roll(seen, 1), seen.dtype.type(0))
    return atomic_operation(["add"])(totals, right[afresh][totals], [terms], True)[0]
