"""What a launch line leaves open about the answer, settled by trying."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from reducelab.check.blame import path_of
from reducelab.check.formula_probes import typical_shape
from reducelab.check.formula_values import is_inexact
from reducelab.check.launcher import Launcher
from reducelab.check.probes import Probe, Promise
from reducelab.check.witness import Witness
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.ops import SUMS
from reducelab.harness.case import Attempt, Case, case_for, case_of, verify
from reducelab.harness.geometry import BadSize, fitted
from reducelab.harness.program import Program
from reducelab.sim.kernel import LaunchRefused
from reducelab.sim.ptx.syntax import Immediate, Instruction

COUNT = 16
_ROUNDING = ("div", "rcp", "sqrt", "rsqrt", "ex2", "lg2")
_SCALING = ("mul", "fma", "mad")


def settle(launcher: Launcher, promise: Promise) -> None:
    for reading in (
        with_vectors_counted,
        with_numbers_per_thread,
        with_output,
        with_division,
        with_narrow_partials,
    ):
        with suppress(BadSize, LaunchRefused):  # the probes will tell of it
            launcher.program = reading(launcher, promise)


def with_vectors_counted(launcher: Launcher, promise: Promise) -> Program:
    """With a `float4*`, the size that a kernel is told may count floats, or float4s."""
    program, signature = launcher.program, launcher.program.signature
    width = signature.inputs[0].slot.parameter.width if signature.inputs else 1
    if width == 1 or not program.checks_answer:
        return program
    size = program.tree.main_shape[-1] if program.tree else signature.axes[-1]
    told = [name for name, text in signature.scalars if text == size]
    if not told or told[0] in dict(program.line.values):
        return program
    case = _trial(program, promise)

    def overruns(reading: Program) -> bool:
        findings = replace(launcher, program=reading).attempt(case).findings
        return any(
            f.kind == "out-of-bounds" and f.details["variable"] == signature.source
            for f in findings
        )

    scalars = dict(signature.scalars) | dict.fromkeys(told, f"{size} // {width}")
    counted = replace(
        program,
        signature=replace(signature, scalars=tuple(scalars.items())),
        assumed=(*program.assumed, f"Assumed that {told[0]} counts vectors of {width}."),
    )
    return counted if overruns(program) and not overruns(counted) else program


def with_numbers_per_thread(launcher: Launcher, promise: Promise) -> Program:
    """And per_thread may count either. If it counts floats, the grid needs more blocks."""
    program, signature = launcher.program, launcher.program.signature
    width = signature.inputs[0].slot.parameter.width if signature.inputs else 1
    is_open = not (program.grid or program.line.load_bytes) and program.checks_answer
    if width == 1 or program.per_thread % width or not is_open:
        return program
    case = _trial(program, promise)
    assumed = (*program.assumed, f"Assumed that per_thread counts numbers, not vectors of {width}.")
    more = replace(program, per_thread=program.per_thread // width, assumed=assumed)

    def reads_all(reading: Program) -> bool:
        witness = Witness(reading, case)
        replace(launcher, program=reading).attempt(case, observers=[witness])
        return bool(witness.reads.all())

    return more if not reads_all(program) and reads_all(more) else program


def with_output(launcher: Launcher, promise: Promise) -> Program:
    """A kernel that gives one number may leave a part of it for each block, or the total."""
    program, signature = launcher.program, launcher.program.signature
    usual = not program.line.computes and [each.position for each in signature.slots] == [0, 1, 2]
    usual = usual and signature.inputs[0].slot.position == 0
    if usual or program.line.output or program.output == "total" or not program.leaves_one_value:
        return program
    done = launcher.attempt(case := _trial(program, promise))
    assumed = (*program.assumed, "Assumed output=total.")
    total = replace(program, output="total", assumed=assumed)
    partials = [out.name for out in done.plan.passes[0].outputs if out.partial]
    if done.plan.passes[0].blocks == 1 and program.grid != 1:
        return program
    if all(launcher.untouched.get(name, np.ones(1, bool))[1:].all() for name in partials):
        return total
    if done.findings:  # the total may be written over the partial results
        room = (*signature.lengths, *((name, "blocks") for name in partials))
        total = replace(total, signature=replace(signature, lengths=room))
        if not replace(launcher, program=total).attempt(case).findings:
            return total
    return replace(program, assumed=(*program.assumed, "Assumed output=partials."))


def _trial(program: Program, promise: Promise) -> Case:
    return case_for(program, max(promise.shapes) if promise.shapes else typical_shape(program))


def with_division(launcher: Launcher, promise: Promise) -> Program:
    """A mean's kernel may leave sums, for the host to divide, or divide them itself."""
    program = launcher.program
    if program.op.name != "mean" or not program.is_op:
        return program
    axis = None if program.whole_array else -1
    shape = promise.shapes[-1] if promise.shapes else (COUNT,) if axis is None else (1, COUNT)
    shape = shape if promise.shapes else fitted(program, shape)
    done = launcher.attempt(Case.of(program.op, np.ones(shape, program.op.dtype.numpy), axis))
    # The mean of ones is 1. Divided twice, it is 1 / count.
    if not done.answers or not 0 < done.answers[0].flat[0] < shape[-1] ** -0.5:
        return program
    assumed = (*program.assumed, "Assumed that it divides by the count itself.")
    return replace(program, divides=True, assumed=assumed)


def with_narrow_partials(launcher: Launcher, promise: Promise) -> Program:
    """A sum of floats that converts them to 16 bits has chosen that type's rounding."""
    program = launcher.program
    op = program.op
    if not program.is_op or op.name not in SUMS or op.dtype.name != "f32":
        return program
    used = {m for each in program.instructions().instructions for m in each.modifiers}
    if program.number.itemsize <= 2 or not path_of(program).narrowings:
        return program
    if used & {"f16", "f16x2"}:
        return _working_in(program, DTYPES["f16"])
    # A card from before Ampere makes a bf16 with integer instructions.
    is_bf16 = "bfloat16" in program.file.source.device_code and used & {"u16", "b16", "bf16"}
    return _working_in(program, DTYPES["bf16"]) if is_bf16 else program


def _working_in(program: Program, narrow: DType) -> Program:
    assumption = f"It works in {narrow.name}, so its answers were allowed that type's rounding."
    return replace(program, works_in=narrow, assumed=(*program.assumed, assumption))


def with_rounding(done: Attempt, program: Program) -> Program | None:
    """The program, allowed to round, if it has arithmetic that could and that explains `done`.

    Most inputs are such that additions are exact. Multiplying or dividing them need not be.
    """
    if not program.is_op:
        return _with_narrow_floats(done, program)
    if program.rounds or program.op.name not in SUMS or not program.number.floating:
        return None
    instructions = program.instructions().instructions
    if not any(_can_round(each, program.op.name) for each in instructions):
        return None
    assumption = "It does more than add, so its answers were allowed the rounding that comes of it."
    program = replace(program, rounds=True, assumed=(*program.assumed, assumption))
    wrong, _ = verify(replace(done.plan, program=program), done.case, done.answers)
    return None if wrong else program


def _with_narrow_floats(done: Attempt, program: Program) -> Program | None:
    narrow = _narrowest_floats(program)
    if program.works_in or narrow is None:
        return None
    adds = any(
        each.name in ("add", "fma", "atom", "red")
        and each.opcode.removesuffix("x2").endswith(f".{narrow.name}")
        for each in program.instructions().instructions
    )
    program = replace(_working_in(program, narrow), adds_narrow=adds)
    case = case_of(program, done.case.arrays, done.case.sizes)
    return None if verify(done.plan, case, done.answers)[0] else program


def _narrowest_floats(program: Program) -> DType | None:
    """The type that it computes in or keeps values in, if the formula's own might be wider."""
    assert program.tree
    arrays = [each.dtype for each in program.tree.inputs if each.shape]
    arrays += [each.dtype for each in program.tree.outputs]
    instructions = program.instructions().instructions
    keeps = any("read" in each.slot.uses for each in program.signature.results) or any(
        each.name == "st" and "global" not in each.modifiers and each.opcode.endswith("16")
        for each in instructions
    )
    names = (*_ROUNDING, *_SCALING, "add", "sub", "atom", "red", *["cvt"] * keeps)
    used = {
        m.removesuffix("x2") for each in instructions if each.name in names for m in each.modifiers
    }
    only_floats = all(each.name == "f32" for each in arrays)
    for narrow in (DTYPES[name] for name in ("bf16", "f16", "f32") if name in used):
        # Doubles that a float cannot hold are ordinary data, where the formula would keep them.
        if narrow in arrays or only_floats or (is_inexact(program.tree) and narrow.name == "f32"):
            return narrow
    return None


def _can_round(instruction: Instruction, op: str) -> bool:
    if not any(each.startswith(("f1", "f3", "f6", "bf")) for each in instruction.modifiers):
        return False
    if instruction.name in ("add", "sub"):  # only of a constant, other than zero
        constants = (each.text for each in instruction.sources if isinstance(each, Immediate))
        return any(text[2:].strip("0") for text in constants)
    return instruction.name in (_ROUNDING if op == "l2_square" else _ROUNDING + _SCALING)


def hiding_nothing(launcher: Launcher, large: Probe) -> Probe:
    """A tolerance can hide one element among many. So keep only a few, with any that is unread."""
    case = Probe(large.shape, axis=large.axis).for_op(launcher.program.op)
    launcher.attempt(case, observers=[witness := Witness(launcher.program, case)])
    least_read = int(witness.reads.argmin())
    return Probe(large.shape, winner=least_read, axis=large.axis, essential=True, special="few")
