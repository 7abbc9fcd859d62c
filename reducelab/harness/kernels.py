"""A kernel's file, and the name that reports give it."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from reducelab.compiler.cpp.launch_line import LaunchLine
from reducelab.compiler.cpp.source import Source, read_source
from reducelab.formula.stage_macros import uses_macros
from reducelab.harness.catalog import Stage, find_target

STAGE_FOR_TUPLES = "tuple"
STAGE_FOR_AXES = "rfactor"


@dataclass(frozen=True)
class Inferred:
    """What goes with a launch line that was worked out, and not written."""

    assumed: tuple[str, ...] = ()
    most: tuple[tuple[str, int], ...] = ()
    """The sizes that the kernel is written for only up to a limit."""
    multiples: tuple[tuple[str, int], ...] = ()
    """And those that its host code gives it only multiples of something for."""
    any_tie: bool = False
    """Whether an argmin or an argmax may be any of several equal elements, and not the first."""


@dataclass(frozen=True)
class KernelFile:
    source: Source
    stage: Stage | None = None
    """Only a label. How a kernel is launched and judged never depends on it."""
    only_headers: tuple[tuple[str, str], ...] | None = None
    """If given, it is compiled confined, and sees these (name, text) in place of any folder."""
    launch: LaunchLine | None = None
    """If given, it takes the place of the file's own launch lines."""
    inferred: Inferred = Inferred()

    @cached_property
    def uses_macros(self) -> bool:
        return uses_macros(self.source)

    @property
    def name(self) -> str:
        return self.stage.name if self.stage else self.source.path.name

    @property
    def title(self) -> str:
        return f"stage {self.stage.number} ({self.name})" if self.stage else self.name


Target = int | str | Path | Source | KernelFile
"""A stage's number or name, a .cu file, or one that has been read already."""


def open_kernel(target: Target) -> KernelFile:
    if isinstance(target, KernelFile):
        return target
    if isinstance(target, Source):
        return KernelFile(target)
    found = find_target(target)
    return _open_stage(found) if isinstance(found, Stage) else KernelFile(read_source(found))


def stage_for_axes() -> KernelFile:
    return open_kernel(STAGE_FOR_AXES)


def stage_for_tuples() -> KernelFile:
    return open_kernel(STAGE_FOR_TUPLES)


@cache
def _open_stage(stage: Stage) -> KernelFile:
    return KernelFile(read_source(stage.path), stage)
