"""One block's execution, as steps that make values out of earlier values."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from reducelab.sim.lanes import WARP, Array
from reducelab.sim.observers.counters import banks

Kind = Literal[
    "load", "combine", "compare", "shuffle", "store", "atomic", "barrier", "warp barrier"
]


class Store(NamedTuple):
    """Somewhere that values are kept: a variable, or the threads' registers."""

    name: str
    space: str
    dtype: np.dtype
    """Of one slot."""
    base: int = 0


@dataclass(eq=False)
class Cell:
    """What one slot held from one step on. A register's slot is its thread's number."""

    store: Store
    slot: int
    threads: list[int]
    """Who wrote it, a race's winner first. For a value that was there already, who read it."""
    raw: bytearray = field(default_factory=bytearray)
    parents: "list[Cell]" = field(default_factory=list, repr=False)
    given: bool = False
    """It was in global memory before this block touched it."""

    def put(self, offset: int, data: bytes) -> None:
        self.raw.extend(bytes(max(0, offset - len(self.raw))))
        self.raw[offset : offset + len(data)] = data

    def derive_from(self, cells: "list[Cell]") -> None:
        self.parents += [cell for cell in cells if cell is not self and cell not in self.parents]

    @property
    def values(self) -> tuple[np.generic, ...]:
        """One number, or a struct's fields. Empty if only a part of the value was seen."""
        dtype, raw = self.store.dtype, bytes(self.raw)
        if self.store.space == "register" and dtype.kind in "fiu" and len(raw) in (2, 4, 8):
            dtype = np.dtype(f"{dtype.kind}{len(raw)}")  # it may be wider than the result
        fields = _fields(dtype)
        sizes = [kind.itemsize for kind, _ in fields]
        if len(raw) == sum(sizes):  # shuffles carry no padding
            fields = [(kind, sum(sizes[:k])) for k, (kind, _) in enumerate(fields)]
        elif not fields[-1][1] + sizes[-1] <= len(raw) <= dtype.itemsize:
            return ()
        return tuple(np.frombuffer(raw, kind, 1, offset)[0] for kind, offset in fields)


class Request(NamedTuple):
    """One warp's share of one load, store or atomic."""

    action: str
    line: int
    store: Store
    threads: list[int]
    offsets: list[int]
    size: int
    """Bytes for each thread."""

    @property
    def warp(self) -> int:
        return self.threads[0] // WARP

    @property
    def wavefronts(self) -> int:
        return int(banks.wavefronts(self._addresses(), self.size)[0, 0])

    @property
    def conflicts(self) -> int:
        return int(banks.wavefronts(self._addresses(), self.size)[1, 0])

    @property
    def sectors(self) -> int:
        return int(banks.sectors(self._addresses(), self.size)[0, 0])

    def _addresses(self) -> Array:
        addresses = np.full((1, 1, WARP), -1, np.int64)
        addresses[0, 0, np.array(self.threads) % WARP] = np.add(self.offsets, self.store.base)
        return addresses


@dataclass(eq=False)
class Step:
    number: int
    """From 1."""
    kind: Kind
    line: int
    threads: list[int]
    cells: list[Cell] = field(default_factory=list, repr=False)
    requests: list[Request] = field(default_factory=list, repr=False)
    sources: list[int] = field(default_factory=list, repr=False)
    """For a shuffle, whom each thread heard from."""

    @property
    def lines(self) -> set[int]:
        return {self.line, *(request.line for request in self.requests)} - {0}

    def requests_in(self, space: str) -> list[Request]:
        return [request for request in self.requests if request.store.space == space]


class Comparison(NamedTuple):
    """A branch that recorded values decided."""

    after: Step
    cells_before: int
    """How many cells had been made by then."""
    line: int
    rivals: dict[int, list[Cell]]
    """By thread."""


def _fields(dtype: np.dtype, start: int = 0) -> list[tuple[np.dtype, int]]:
    if dtype.fields is None:
        return [(dtype, start)]
    return [leaf for each in dtype.fields.values() for leaf in _fields(each[0], start + each[1])]
