"""Steps for loads, stores, atomics and fences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reducelab.sim.addressing import Target, locator
from reducelab.sim.atomics import atomic_operation
from reducelab.sim.events import Access
from reducelab.sim.faults import element, verb
from reducelab.sim.frame import Frame
from reducelab.sim.instructions.types import DTYPES
from reducelab.sim.lanes import Lanes, Value, assemble
from reducelab.sim.operands import Step, Unsupported, elements, typed_reader, writer
from reducelab.sim.ptx.dataflow import Dataflow
from reducelab.sim.ptx.syntax import Immediate, Instruction, Register, registers
from reducelab.sim.region import UNWRITTEN, expand, shifted
from reducelab.sim.split import Split, narrow
from reducelab.sim.undefined import COMPUTED, Origin, at_lane, report_use, require_defined


def load_step(instruction: Instruction, dataflow: Dataflow) -> Step:
    dtype, role = _element_type(instruction), dataflow.role(instruction)
    results = elements(instruction.operands[0])
    size = dtype.itemsize * len(results)
    locate = locator(instruction, size, dtype.itemsize)
    writers = [writer(result, dtype) for result in results]
    names = [result.name if isinstance(result, Register) else "_" for result in results]
    count = len(results)
    condition = dataflow.speculated.get(instruction)
    kept = condition and typed_reader(condition, DTYPES["pred"])
    defined: list[Value] = [None] * count
    acquire = _implied_fence(instruction, "acquire")

    def read(frame: Frame, target: Target) -> tuple[list[Value], list[Value]]:
        region, lanes, at = target
        values = (
            region.load_vector(lanes, at, dtype, count)
            if count > 1
            else [region.load(lanes, at, dtype)]
        )
        marks = defined
        if not region.all_defined:
            places = [(region, lanes, shifted(at, k * dtype.itemsize)) for k in range(count)]
            marks = [_load_marks(frame, instruction, place, dtype) for place in places]
        wanted = kept and narrow(kept(frame), frame.lanes, lanes)
        _announce(frame, Access(instruction, role, region, lanes, at, size), values, wanted)
        return values, marks

    def load(frame: Frame) -> None:
        targets = locate(frame)
        if len(targets) == 1 and targets[0][1] is frame.lanes:
            values, marks = read(frame, targets[0])
        else:
            found = [read(frame, target) for target in targets]
            each = range(count)
            values = [_joined(frame.lanes, targets, [f[0][k] for f in found], dtype) for k in each]
            marks = [_joined(frame.lanes, targets, [f[1][k] for f in found], None) for k in each]
        for write, name, value, mark in zip(writers, names, values, marks, strict=True):
            write(frame, value)
            if mark is not None or frame.tainted:
                frame.mark(name, mark)
        acquire(frame)

    return load


def store_step(instruction: Instruction, dataflow: Dataflow) -> Step:
    dtype, role = _element_type(instruction), dataflow.role(instruction)
    sources = elements(instruction.operands[1])
    size = dtype.itemsize * len(sources)
    locate = locator(instruction, size, dtype.itemsize)
    readers = [typed_reader(source, dtype) for source in sources]
    names = [source.name if isinstance(source, Register) else "_" for source in sources]
    copies_a_struct = len(sources) > 1 or instruction in dataflow.field_stores
    release = _implied_fence(instruction, "release")

    def store(frame: Frame) -> None:
        release(frame)
        for region, lanes, at in locate(frame):
            values = [read(frame) for read in readers]
            if lanes is not frame.lanes:
                values = [narrow(value, frame.lanes, lanes) for value in values]
            if region.space == "global":
                region.watched = True
            for number, (name, value) in enumerate(zip(names, values, strict=True)):
                marks = frame.marks(name)
                if marks is not None and region.space == "global":
                    if copies_a_struct:  # its padding is undefined, and that is no fault
                        marks = marks * (marks & COMPUTED)
                    report_use(frame, marks, instruction, f"reaches {region.name}")
                marks = None if marks is None else narrow(marks, frame.lanes, lanes)
                region.store(lanes, shifted(at, number * dtype.itemsize), value, marks)
            _announce(frame, Access(instruction, role, region, lanes, at, size), values)

    return store


def atomic_step(instruction: Instruction, dataflow: Dataflow) -> Step:
    dtype, role = _element_type(instruction), dataflow.role(instruction)
    apply = atomic_operation(instruction.modifiers)
    locate = locator(instruction, dtype.itemsize, dtype.itemsize)
    operands = instruction.sources[1:]
    readers = [typed_reader(operand, dtype) for operand in operands]
    write = writer(instruction.operands[0], dtype)
    answered = dataflow.is_answered(instruction)
    overwrites = "exch" in instruction.modifiers and not answered
    release, acquire = (_implied_fence(instruction, side) for side in ("release", "acquire"))

    def atomic(frame: Frame) -> None:
        batch = frame.batch
        require_defined(frame, registers(*operands), instruction, "goes into an atomic")
        release(frame)
        targets, seen = locate(frame), []
        for target in targets:
            region, lanes, at = target
            region.watched = region.space != "local"
            values = [narrow(read(frame), frame.lanes, lanes) for read in readers]
            marks = _load_marks(frame, instruction, target, dtype)
            if marks is not None and not overwrites:
                marks = _joined(frame.lanes, [target], [marks], None)
                report_use(frame, marks, instruction, use="")
            cells = expand(at) // dtype.itemsize
            if region.space == "shared":
                cells = cells + np.arange(lanes.columns.size) * (region.nbytes // dtype.itemsize)
            before = lanes.flatten(region.load(lanes, at, dtype))
            olds, after = apply(
                lanes.flatten(cells), before, [*map(lanes.flatten, values)], answered
            )
            batch.atomic_changes += before.tobytes() != after.tobytes()
            batch.launch.work += lanes.count // 16
            region.store(lanes, at, lanes.unflatten(after), None)
            seen.append(lanes.unflatten(olds))
            _announce(frame, Access(instruction, role, region, lanes, at, dtype.itemsize), values)
        for name in instruction.writes:
            write(frame, _joined(frame.lanes, targets, seen, dtype))
            frame.mark(name, None)
        acquire(frame)

    return atomic


def fence_step(instruction: Instruction, dataflow: Dataflow | None = None) -> Step:
    device_wide = "cta" not in instruction.modifiers

    def fence(frame: Frame) -> None:
        for observer in frame.batch.observers:
            observer.on_fence(frame.lanes, device_wide)

    return fence


def copy_group_step(instruction: Instruction, dataflow: Dataflow) -> Step:
    """Commit asynchronous copies to a group, wait for groups, or do both."""
    match instruction.opcode, instruction.operands:
        case "cp.async.commit_group", _:
            commits, groups_left = True, None
        case "cp.async.wait_all", _:
            commits, groups_left = True, 0
        case "cp.async.wait_group", [Immediate(count)]:
            commits, groups_left = False, int(count, 0)
        case _:
            raise Unsupported

    def step(frame: Frame) -> None:
        for observer in frame.batch.observers:
            if commits:
                observer.on_commit(frame.lanes)
            if groups_left is not None:
                observer.on_copy_wait(frame.lanes, groups_left)

    return step


def _announce(frame: Frame, access: Access, values: list[Value], wanted: Value = None) -> None:
    if access.region.watched:  # pay now for the search for races, which also bounds its history
        at, lanes = access.at, access.lanes
        alike = access.region.space == "shared" and type(at) is Split and not at.columns
        frame.batch.launch.work += (lanes.rows.size if alike else lanes.area) // 8
    for observer in frame.batch.observers:
        if wanted is None:
            observer.on_access(access, values)
        else:
            observer.on_speculation(access, values, wanted)


def _implied_fence(instruction: Instruction, side: str) -> Step:
    implied = {side, "acq_rel"} & set(instruction.modifiers)
    return fence_step(instruction) if implied else lambda frame: None


def _element_type(instruction: Instruction) -> np.dtype:
    dtype = DTYPES.get(instruction.modifiers[-1])
    if dtype is None or {"async", "bulk"} & set(instruction.modifiers):
        raise Unsupported
    return dtype


def _joined(
    whole: Lanes, targets: Sequence[Target], values: Sequence[Value], dtype: np.dtype | None
) -> Value:
    """One value from each target's. Faulty lanes get zero, or no mark."""
    parts = [(t[1], value) for t, value in zip(targets, values, strict=True) if value is not None]
    if not parts:
        return None if dtype is None else dtype.type(0)
    return parts[0][1] if parts[0][0] is whole else assemble(whole, parts, gaps=0)


def _load_marks(frame: Frame, instruction: Instruction, target: Target, dtype: np.dtype) -> Value:
    region, lanes, at = target
    marks = region.marks(lanes, at, dtype.itemsize)
    if marks is None:
        return None

    def describe(thread: int, column: int) -> tuple[str, dict[str, Any]]:
        offset = int(at_lane(expand(at), lanes, thread, column))
        slot = element(region, offset, dtype.itemsize)
        details = {"variable": region.name, "offset": offset}
        return f"{verb(instruction)} {slot}, which nothing has written", details

    fresh = frame.batch.origins.marks(Origin("unwritten", instruction, describe), lanes)
    return np.where(marks == UNWRITTEN, fresh, marks)
