"""What a launch line leaves open about the answer, settled by trying."""

from dataclasses import replace

import numpy as np

from reducelab.check.launcher import Launcher
from reducelab.check.probes import Probe, Promise
from reducelab.check.witness import Witness
from reducelab.formula.ops import SUMS
from reducelab.harness.case import Attempt, Case, verify
from reducelab.harness.program import Program
from reducelab.sim.ptx.syntax import Immediate, Instruction

COUNT = 16
_ROUNDING = ("div", "rcp", "sqrt", "rsqrt", "ex2", "lg2")
_SCALING = ("mul", "fma", "mad")


def with_division(launcher: Launcher, promise: Promise) -> Program:
    """A mean's kernel may leave sums, for the host to divide, or divide them itself."""
    program = launcher.program
    if program.op.name != "mean":
        return program
    axis = None if program.whole_array else 1
    shape = promise.shapes[-1] if promise.shapes else (COUNT,) if axis is None else (1, COUNT)
    done = launcher.attempt(Case.of(program.op, np.ones(shape, program.op.dtype.numpy), axis))
    # The mean of ones is 1. Divided twice, it is 1 / count.
    if not done.answers or not 0 < done.answers[0].flat[0] < shape[-1] ** -0.5:
        return program
    assumed = (*program.assumed, "Assumed that it divides by the count itself.")
    return replace(program, divides=True, assumed=assumed)


def with_rounding(done: Attempt, program: Program) -> Program | None:
    """The program, allowed to round, if it has arithmetic that could and that explains `done`.

    Most inputs are such that additions are exact. Multiplying or dividing them need not be.
    """
    if program.rounds or program.op.name not in SUMS or not program.number.floating:
        return None
    instructions = program.instructions().instructions
    if not any(_can_round(each, program.op.name) for each in instructions):
        return None
    assumption = "It does more than add, so its answers were allowed the rounding that comes of it."
    program = replace(program, rounds=True, assumed=(*program.assumed, assumption))
    wrong, _ = verify(replace(done.plan, program=program), done.case, done.answers)
    return None if wrong else program


def _can_round(instruction: Instruction, op: str) -> bool:
    if not any(each.startswith(("f1", "f3", "f6", "bf")) for each in instruction.modifiers):
        return False
    if instruction.name in ("add", "sub"):  # only of a constant, other than zero
        constants = (each.text for each in instruction.sources if isinstance(each, Immediate))
        return any(text[2:].strip("0") for text in constants)
    return instruction.name in (_ROUNDING if op == "l2_square" else _ROUNDING + _SCALING)


def hiding_nothing(launcher: Launcher, large: Probe) -> Probe:
    """A tolerance can hide one element among many. So keep only a few, with any that is unread."""
    case = Probe(large.shape, axis=large.axis).case(launcher.program.op)
    launcher.attempt(case, observers=[witness := Witness(case.data)])
    least_read = int(witness.reads.argmin())
    return Probe(large.shape, winner=least_read, axis=large.axis, essential=True, special="few")
