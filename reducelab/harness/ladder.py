"""Run kernels one after another, on the same input."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol, runtime_checkable

import reducelab
from reducelab.devices.protocol import Device
from reducelab.errors import CompileError, ReducelabError
from reducelab.findings import Finding
from reducelab.formula.answers import LOOSE
from reducelab.formula.dtypes import find_dtype
from reducelab.formula.inputs import rounded_to_exact
from reducelab.formula.ops import Op, find_op
from reducelab.formula.reference import Array
from reducelab.harness.case import Axes, Case, case_for, case_with, contiguous
from reducelab.harness.catalog import PAPER
from reducelab.harness.configure import configure
from reducelab.harness.host_memory import require_memory
from reducelab.harness.kernels import KernelFile, open_kernel, stage_for_axes, stage_for_tuples
from reducelab.harness.kernels import Target as Target
from reducelab.harness.layout import normalise_axes
from reducelab.harness.measure import blank_result, verify_and_time
from reducelab.harness.npy import load_input
from reducelab.harness.passes import Plan
from reducelab.harness.planning import plan_launch, plan_passes
from reducelab.harness.program import Program, require_whole
from reducelab.harness.records import DeviceFacts, Record, Result
from reducelab.harness.settings import (
    DEFAULT_BLOCK,
    DEFAULT_DTYPE,
    DEFAULT_OP,
    Settings,
)
from reducelab.harness.shape import Shape, shape_for, shape_of

Progress = Callable[[str, float], None]
"""Told what is running, and the share of the whole job that is done."""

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


def new_record(device: Device) -> Record:
    """A record of this device, to which the caller appends results."""
    facts = DeviceFacts(kind=device.kind, why=device.why, **asdict(device.card))
    return Record(facts, device.timing, version=reducelab.__version__)


def run(
    targets: Sequence[Target | Entry | Peer],
    settings: Settings,
    device: Device,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """Each target's result, as it finishes.

    No target means the paper's seven stages, or else the stage that can take the op or the axes.
    Bad usage raises at the call, before anything runs. A file that does not compile gives a
    result with compile-error findings.
    """
    data = None
    if settings.input is not None:
        data = load_input(settings.input, find_dtype(settings.dtype) if settings.dtype else None)
        data = data.reshape(shape_of(settings, data))
        settings = replace(settings, dtype=find_dtype(data.dtype).name)
    shape = shape_of(settings, data)
    sized = any(each is not None for each in (settings.n, settings.shape, data))
    rungs = _prepare(targets, [shape], settings, device, sized=sized)
    return _Ladder(rungs, settings, device, data).run(progress)


def sweep(
    targets: Sequence[Target | Entry | Peer],
    sizes: Sequence[int],
    settings: Settings,
    device: Device,
    progress: Progress | None = None,
) -> Iterator[Result]:
    """`run` at each size in turn."""
    if settings.input is not None or settings.shape is not None:
        raise ReducelabError("a sweep makes its own inputs, so it takes no input or shape")
    if not sizes:
        raise ReducelabError("a sweep needs at least one size")
    shapes = [shape_of(replace(settings, n=n), None) for n in sizes]
    return _Ladder(_prepare(targets, shapes, settings, device, sized=True), settings, device).run(
        progress
    )


@dataclass(frozen=True)
class _Rung:
    entry: Entry
    program: Program | CompileError
    shape: Shape
    depth: int
    sized: bool
    """Whether the user chose the size."""


@dataclass(frozen=True)
class _PeerRung:
    entry: Peer
    op: Op
    shape: Shape


@dataclass
class _Ladder:
    rungs: list[_Rung | _PeerRung]
    settings: Settings
    device: Device
    data: Array | None = None
    _latest: tuple[tuple[Op | Program, Shape], Case] | None = None

    def run(self, progress: Progress | None) -> Iterator[Result]:
        weights = [math.prod(rung.shape) + 1 for rung in self.rungs]
        done, total = 0, sum(weights)
        for rung, weight in zip(self.rungs, weights, strict=True):

            def advance(
                share: float, title: str = rung.entry.title, at: int = done, by: int = weight
            ) -> None:
                if progress:
                    progress(title, (at + share * by) / total)

            advance(0)
            if isinstance(rung, _PeerRung):
                case = self._case(rung.op, rung.shape)
                result = rung.entry.verify_and_time(rung.op, case, self.device)
            else:
                result = self._climb(rung, advance)
            advance(1)
            done += weight
            yield result

    def _climb(self, rung: _Rung, advance: Callable[[float], None]) -> Result:
        program, settings = rung.program, self.settings
        try:
            if isinstance(program, CompileError):
                raise program
            if screen := rung.entry.screen:
                program, faults = screen(program, rung.shape if rung.sized else None)
                if faults:
                    return self._refusal(program, math.prod(rung.shape), faults)
            case = self._case(program, rung.shape)
            result = verify_and_time(
                program, case, self.device, advance, keepdims=settings.keepdims
            )
        except CompileError as error:
            launch = rung.entry.file.source.launch
            blank = blank_result(
                rung.entry.file,
                math.prod(rung.shape),
                find_dtype(settings.dtype or DEFAULT_DTYPE).name,
                str(settings.op or settings.computes or launch.op or launch.computes or DEFAULT_OP),
                next(
                    (b for b in (settings.block, launch.block) if isinstance(b, int)), DEFAULT_BLOCK
                ),
            )
            return replace(blank, findings=tuple(error.findings))
        if result.ok and case.weak(rung.depth):
            return self._second_opinion(program, rung, result)
        if result.ok and result.tolerance and self.data is not None:
            return self._without_rounding(program, case, rung.shape, result)
        return result

    def _without_rounding(
        self, program: Program, case: Case, shape: Shape, result: Result
    ) -> Result:
        """A tolerance can hide lost elements, so the kernel must also pass where there is none."""
        data = rounded_to_exact(program.op, case.data, case.axes) if program.is_op else None
        if data is None:
            case = case_for(program, shape, self.settings.seed, case.axes)
        else:
            case = Case.of(program.op, data, case.axes)
        other = verify_and_time(program, case, self.device, keepdims=self.settings.keepdims)
        which = "a generated input" if data is None else "a copy whose sums are exact"
        note = f"Rounding could hide this fault on your input. This is the result for {which}."
        return result if other.ok else replace(other, notes=(*other.notes, note))

    def _refusal(self, program: Program, n: int, faults: tuple[Finding, ...]) -> Result:
        op = program.op
        where = "launched on the card" if self.device.kind == "gpu" else "run at full size"
        judged = any(each.kind != "unsupported" for each in faults)
        outcome = "found a fault" if judged else "could not judge it"
        note = f"The simulator {outcome}, so this kernel was not {where}."
        blank = blank_result(program.file, n, op.dtype.name, program.task, program.block)
        return replace(blank, findings=faults, notes=(note,))

    def _case(self, kernel: Program | Op, shape: Shape) -> Case:
        """Made once for all the kernels that can share it. Only the latest is kept."""
        seed, axis, data = self.settings.seed, self.settings.axis, self.data
        if isinstance(kernel, Program) and kernel.is_op:
            axis, kernel = _axis(kernel, self.settings), kernel.op
        if self._latest is None or self._latest[0] != (kernel, shape):
            self._latest = None
            if isinstance(kernel, Program):
                case = case_for(kernel, shape, seed)
                case = case if data is None else case_with(kernel, case, data)
            elif data is None:
                case = Case.generate(kernel, shape, axis, seed)
            else:
                case = Case.of(kernel, data.reshape(shape), axis)
            self._latest = (kernel, shape), case
        return self._latest[1]

    def _second_opinion(self, program: Program, rung: _Rung, result: Result) -> Result:
        """A pass that a wrong kernel could easily get is not trusted by itself."""
        doubt = (
            f"A pass proves little where the answer is zero, not finite or uncertain by {LOOSE:.0%}"
        )
        if self.data is None:
            return replace(result, notes=(*result.notes, f"{doubt}."))
        case = case_for(program, rung.shape, self.settings.seed, self.settings.axis)
        other = verify_and_time(program, case, self.device, keepdims=self.settings.keepdims)
        if other.ok:
            return replace(result, notes=(*result.notes, f"{doubt}; a generated input passed too."))
        return replace(other, notes=(*other.notes, f"{doubt}; this is a generated input's result."))


def _prepare(
    targets: Sequence[Target | Entry | Peer],
    shapes: Sequence[Shape],
    settings: Settings,
    device: Device,
    *,
    sized: bool,
) -> list[_Rung | _PeerRung]:
    """Everything that can be refused is refused here."""
    require_whole("seed", settings.seed, 0, 2**64 - 1)
    # Found first, since a fault in the reader's own op is no kernel's.
    asked = find_op(settings.op or DEFAULT_OP, find_dtype(settings.dtype or DEFAULT_DTYPE))
    entries = [
        target if isinstance(target, Entry | Peer) else Entry(open_kernel(target))
        for target in targets or _default_files(settings, shapes[0])
    ]
    programs = {k: _configure(e, settings) for k, e in enumerate(entries) if isinstance(e, Entry)}
    rungs: list[_Rung | _PeerRung] = []
    for shape in shapes:
        for number, entry in enumerate(entries):
            if not isinstance(entry, Entry):
                entry.require(asked, shape, settings.axis)
                require_memory(math.prod(shape), asked.dtype.itemsize)
                rungs.append(_PeerRung(entry, asked, shape))
                continue
            program, depth, own = programs[number], 0, shape
            if isinstance(program, Program):
                own = shape_for(program, shape, exactly=sized)
                depth = _plan(program, own, settings, device).depth
            rungs.append(_Rung(entry, program, own, depth, sized))
    return rungs


def _plan(program: Program, shape: Shape, settings: Settings, device: Device) -> Plan:
    op, n = program.op, math.prod(shape)
    if program.is_op:
        layout = contiguous(op, shape, _axis(program, settings))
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


def _axis(program: Program, settings: Settings) -> tuple[int, ...] | None:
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
