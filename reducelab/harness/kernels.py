"""A kernel's file, and what the headers that it includes let it do."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reducelab.compiler.cpp.source import Source, read_source
from reducelab.harness.catalog import Stage, find_target, stages

Target = int | str | Path | Source
"""A stage's number or name, a .cu file, or source that has been read already."""

_HEADERS_WITH_ACC = ("reduction", "atomic", "shuffle", "packet", "axes")


@dataclass(frozen=True)
class KernelFile:
    source: Source
    stage: Stage | None = None

    @property
    def name(self) -> str:
        return self.stage.name if self.stage else self.source.path.name

    @property
    def title(self) -> str:
        return f"stage {self.stage.number} ({self.name})" if self.stage else self.name

    @property
    def takes_tuples(self) -> bool:
        """A stage does if it shuffles whole accumulators. Any file that uses our `Acc` may try."""
        return self._includes("shuffle") if self.stage else self._includes(*_HEADERS_WITH_ACC)

    @property
    def takes_axes(self) -> bool:
        return self._includes("axes")

    @property
    def loads_packets(self) -> bool:
        return self._includes("packet")

    @property
    def reads_ragged_rows(self) -> bool:
        """Whether it can load packets from rows that are not whole sectors."""
        return self._includes("rows") and self._includes("staged")

    @property
    def stores_total(self) -> bool:
        """A stage without atomics assigns its total, so nothing need be put there first."""
        return bool(self.stage) and not self._includes("atomic")

    def _includes(self, *stems: str) -> bool:
        return any(f"{stem}.cuh" in self.source.includes for stem in stems)


def open_kernel(target: Target) -> KernelFile:
    if isinstance(target, Source):
        return KernelFile(target)
    found = find_target(target)
    return _open_stage(found) if isinstance(found, Stage) else KernelFile(read_source(found))


def stage_for_axes() -> KernelFile:
    return next(file for file in _latest_first() if file.takes_axes)


def stage_for_tuples() -> KernelFile:
    return next(file for file in _latest_first() if file.takes_tuples and not file.takes_axes)


def _latest_first() -> "map[KernelFile]":
    return map(_open_stage, reversed(stages()))


@cache
def _open_stage(stage: Stage) -> KernelFile:
    return KernelFile(read_source(stage.path), stage)
