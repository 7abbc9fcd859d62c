"""The kernels of a run, each set up for its size, so that bad usage is refused before any runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from reducelab.devices.protocol import Device
from reducelab.errors import CompileError, ReducelabError
from reducelab.findings import Finding
from reducelab.formula.dtypes import find_dtype
from reducelab.formula.ops import Op, find_op
from reducelab.harness.case import Axes, Case, contiguous
from reducelab.harness.catalog import PAPER
from reducelab.harness.configure import configure
from reducelab.harness.host_memory import require_memory
from reducelab.harness.kernels import (
    KernelFile,
    Target,
    open_kernel,
    stage_for_axes,
    stage_for_tuples,
)
from reducelab.harness.layout import normalise_axes
from reducelab.harness.passes import Plan
from reducelab.harness.planning import plan_launch, plan_passes
from reducelab.harness.program import Program, require_whole
from reducelab.harness.records import Result
from reducelab.harness.settings import (
    DEFAULT_DTYPE,
    DEFAULT_OP,
    Settings,
)
from reducelab.harness.shape import Shape, shape_for

Screen = Callable[[Program, Shape | None], tuple[Program, tuple[Finding, ...]]]


@dataclass(frozen=True)
class Entry:
    """A kernel in a run."""

    file: KernelFile
    ignores: tuple[str, ...] = ()
    """The settings that are meant for the other kernels."""
    screen: Screen | None = None
    """Looks first for faults that could show at the size asked for, and settles the launch."""

    @property
    def title(self) -> str:
        return self.file.title


@runtime_checkable
class Peer(Protocol):
    """A library's own reduction in a run. It launches what it likes."""

    title: str

    def require(self, op: Op, shape: Shape, axis: Axes) -> None:
        """Refuse what it cannot do."""

    def verify_and_time(self, op: Op, case: Case, device: Device) -> Result: ...


@dataclass(frozen=True)
class Rung:
    entry: Entry
    program: Program | CompileError
    shape: Shape
    depth: int
    sized: bool
    """Whether the user chose the size."""


@dataclass(frozen=True)
class PeerRung:
    entry: Peer
    op: Op
    shape: Shape


def prepare(
    targets: Sequence[Target | Entry | Peer],
    shapes: Sequence[Shape],
    settings: Settings,
    device: Device,
    *,
    sized: bool,
) -> list[Rung | PeerRung]:
    """Everything that can be refused is refused here."""
    require_whole("seed", settings.seed, 0, 2**64 - 1)
    # Found first, since a fault in the reader's own op is no kernel's.
    asked = find_op(settings.op or DEFAULT_OP, find_dtype(settings.dtype or DEFAULT_DTYPE))
    entries = [
        target if isinstance(target, Entry | Peer) else Entry(open_kernel(target))
        for target in targets or _default_files(settings, shapes[0])
    ]
    programs = {k: _configure(e, settings) for k, e in enumerate(entries) if isinstance(e, Entry)}
    rungs: list[Rung | PeerRung] = []
    for shape in shapes:
        for number, entry in enumerate(entries):
            if not isinstance(entry, Entry):
                entry.require(asked, shape, settings.axis)
                require_memory(math.prod(shape), asked.dtype.itemsize)
                rungs.append(PeerRung(entry, asked, shape))
                continue
            program, depth, own = programs[number], 0, shape
            if isinstance(program, Program):
                own = shape_for(program, shape, exactly=sized)
                depth = _plan(program, own, settings, device).depth
            rungs.append(Rung(entry, program, own, depth, sized))
    return rungs


def _plan(program: Program, shape: Shape, settings: Settings, device: Device) -> Plan:
    op, n = program.op, math.prod(shape)
    if program.is_op:
        layout = contiguous(op, shape, axis_for(program, settings))
        require_memory(n, op.dtype.itemsize, layout.rows * len(op.roots))
        plan = plan_passes(program, layout, device.card)
    elif settings.axis is not None:
        raise ReducelabError(f"{program.file.name}: a formula has its own axes, so drop --axis")
    elif not n:
        raise ReducelabError(f"{program.file.name}: a formula is run on sizes from 1 up")
    else:
        require_memory(n, op.dtype.itemsize * len(program.signature.inputs))
        plan = plan_launch(program, program.signature.sizes(shape), {}, device.card)
        # A result's reference and tolerance are doubles.
        n = n * len(program.signature.inputs) + 4 * sum(map(math.prod, plan.result_shapes))
    outputs = sum(out.nbytes for each in plan.passes for out in each.outputs)
    require_memory(n + outputs // op.dtype.itemsize, op.dtype.itemsize)
    return plan


def axis_for(program: Program, settings: Settings) -> tuple[int, ...] | None:
    return (1,) if settings.axis is None and program.signature.form == "matrix" else settings.axis


def _configure(entry: Entry, settings: Settings) -> Program | CompileError:
    ignored: dict[str, Any] = dict.fromkeys(entry.ignores)
    try:
        return configure(entry.file, replace(settings, **ignored))
    except CompileError as error:
        return error


def _default_files(settings: Settings, shape: Shape) -> list[KernelFile]:
    keeps_axes = len(normalise_axes(settings.axis, len(shape))) < len(shape)
    if keeps_axes or settings.factor is not None or not settings.predicate:
        return [stage_for_axes()]
    if not find_op(settings.op or DEFAULT_OP, find_dtype(settings.dtype or DEFAULT_DTYPE)).scalar:
        return [stage_for_tuples()]
    return [open_kernel(number) for number in PAPER]
