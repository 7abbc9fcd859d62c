"""The few things that depend on whether a stage or a file was named. Below here, nothing does."""

from collections.abc import Sequence
from pathlib import Path

from reducelab.compiler.sources import read_sources
from reducelab.devices.card import WARP
from reducelab.errors import ReducelabError
from reducelab.harness.catalog import find_target
from reducelab.harness.kernels import KernelFile, Target, open_kernel
from reducelab.harness.ladder import Entry, Peer, Screen
from reducelab.harness.settings import Settings

FLAGS_FOR_FILES = ("kernel", "per_thread", "grid", "shared", "output", "computes", "multiple_of")


def entries(targets: Sequence[Target], settings: Settings) -> list[Entry | Peer]:
    """A file is checked first, as the stages have been. Beside a stage, launch flags are its."""
    opened = [_cub() if str(each).lower() == "cub" else _open(each, settings) for each in targets]
    files = [each for each in opened if isinstance(each, KernelFile)]
    if not targets or any(file.stage for file in files):
        _require_stage_block(settings.block)
    if settings.kernel not in (None, "reduce") and all(file.stage for file in files):
        raise ReducelabError(f"no stage has a kernel called {settings.kernel}: name your .cu file")
    spared = () if all(file.stage for file in files) else FLAGS_FOR_FILES

    def entry(file: KernelFile) -> Entry:
        return Entry(file, ignores=spared) if file.stage else Entry(file, screen=_screen())

    return [entry(each) if isinstance(each, KernelFile) else each for each in opened]


def open_target(target: Target, settings: Settings, least_block: int = WARP) -> KernelFile:
    file = _open(target, settings)
    if file.stage:
        _require_stage_block(settings.block, least_block)
    return file


def _require_stage_block(block: object, least: int = WARP) -> None:
    powers = [2**k for k in range(11) if 2**k >= least]
    if block is not None and (type(block) is not int or block not in powers):
        raise ReducelabError(
            f"a stage's block must be a power of two from {least} to 1024, not {block!r}"
        )


def _cub() -> Peer:
    from reducelab.bench.cub_rung import CubRung

    return CubRung()


def _open(target: Target, settings: Settings) -> KernelFile:
    path = find_target(target) if isinstance(target, str | Path) else None
    if not isinstance(path, Path):
        return open_kernel(target)
    sources = read_sources(path, settings.include_dirs, settings.defines)
    name = (settings.kernel or "").partition("<")[0].strip()
    sources = [each for each in sources if name in each.kernels] or sources
    if len(sources) > 1:
        names = ", ".join(kernel for each in sources for kernel in each.kernels)
        raise ReducelabError(f"{path.name} has several kernels: {names}; choose one with --kernel")
    return KernelFile(sources[0])


def _screen() -> Screen:
    from reducelab.check import screening

    return screening.Screen()
