"""The few things that depend on whether a stage or a file was named. Below here, nothing does."""

from collections.abc import Sequence

from reducelab.devices.card import WARP
from reducelab.errors import ReducelabError
from reducelab.findings import Finding
from reducelab.harness.kernels import KernelFile, Target, open_kernel
from reducelab.harness.ladder import Entry, Peer
from reducelab.harness.program import Program
from reducelab.harness.settings import Settings

FLAGS_FOR_FILES = ("kernel", "per_thread", "grid", "shared", "output")


def entries(targets: Sequence[Target], settings: Settings) -> list[Entry | Peer]:
    """A file is checked first, as the stages have been. Beside a stage, launch flags are its."""
    opened = [_cub() if str(each).lower() == "cub" else open_kernel(each) for each in targets]
    files = [each for each in opened if isinstance(each, KernelFile)]
    if not targets or any(file.stage for file in files):
        _require_stage_block(settings.block)
    if settings.kernel not in (None, "reduce") and all(file.stage for file in files):
        raise ReducelabError(f"no stage has a kernel called {settings.kernel}: name your .cu file")
    spared = () if all(file.stage for file in files) else FLAGS_FOR_FILES

    def entry(file: KernelFile) -> Entry:
        return Entry(file, ignores=spared) if file.stage else Entry(file, screen=_screen)

    return [entry(each) if isinstance(each, KernelFile) else each for each in opened]


def open_target(target: Target, settings: Settings, least_block: int = WARP) -> KernelFile:
    file = open_kernel(target)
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


def _screen(program: Program) -> tuple[Program, tuple[Finding, ...]]:
    from reducelab.check.checker import check_program

    verdict = check_program(program)
    return verdict.program or program, verdict.findings
