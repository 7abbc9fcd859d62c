"""What a kernel is to compute, in its own types: an op, a formula, or nothing that is known."""

import re
from collections.abc import Iterable
from dataclasses import replace

from reducelab.compiler.ptx import Parameter
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import DTYPES
from reducelab.formula.ops import ARGS, Op, find_op
from reducelab.formula.parser import parse_formula
from reducelab.formula.tree import Input, Reduce
from reducelab.harness.binding import Binder
from reducelab.harness.kernels import stage_for_tuples
from reducelab.harness.layout import LAYOUT_BYTES
from reducelab.harness.program import Program, holds
from reducelab.harness.settings import DEFAULT_OP
from reducelab.harness.signature import Member, Signature

_INDEX = re.compile(r"i|.*(idx|ind|pos|arg|loc|place).*", re.IGNORECASE)


def with_no_formula(program: Program, binder: Binder) -> Program:
    return _with_main_type(replace(program, signature=binder.unknown(), output="total"))


def with_formula(program: Program, binder: Binder, text: str) -> Program:
    """A formula that is only an op over a whole array is treated as that op."""
    formula = parse_formula(text, program.file.source.path.parent)
    signature, tree = binder.formula(formula)
    program = _with_main_type(replace(program, signature=signature, tree=tree))
    node, source = tree.outputs[0].node, signature.inputs[0]
    result, *others = signature.results
    out, open_output = result.slot.parameter, program.line.output is None
    if isinstance(node, Reduce) and isinstance(node.operands[0], Input) and not others:
        op, flat = node.op, len(signature.axes) == 1 and isinstance(signature.axes[0], str)
        apart = source.slot != result.slot and not (source.field or result.field or out.width > 1)
        finished = op.name == "mean" and formula.defined and program.line.output != "partials"
        fits = out.dtype in DTYPES if op.scalar else out.dtype == "other" and _in_order(out, op)
        if flat and apart and fits and not finished:
            signature = replace(signature, form="whole")
            program = _follow_types(replace(program, signature=signature, tree=None), op)
    if program.tree:
        if any(not each.field and not each.slot.number for each in signature.results):
            raise ReducelabError(f"{binder.title} writes structs: name their fields as the results")
        for output, (name, slot, _) in zip(tree.outputs, signature.results, strict=True):
            adds_to = "atomic" in slot.uses or ("read" in slot.uses and _has_partials(output.node))
            if (
                adds_to
                and output.node.shape
                and all(slot != each.slot for each in signature.inputs)
            ):
                binder.assumed.append(f"Assumed that the host sets {name} to the identity first.")
        single = (each.node for each in tree.outputs if not each.node.shape)
        combines = all(_has_partials(n) or tree.extreme_beside(n) is not None for n in single)
        if not combines and program.line.output == "partials":
            raise ReducelabError(f"{binder.title}: this formula has no partials: drop output=")
        if not (combines and program.leaves_one_value):
            return replace(program, output="total")
    adds = all("atomic" in each.slot.uses for each in signature.results)
    return replace(program, output="total") if open_output and adds else program


def _has_partials(node: object) -> bool:
    return isinstance(node, Reduce) and node.op.scalar


def _with_main_type(program: Program) -> Program:
    signature = program.signature
    inputs = program.tree.inputs if program.tree else ()
    types = [node.dtype for each in signature.inputs for node in inputs if node.name == each.name]
    types += [each.number for each in signature.slots if each.parameter.pointer and each.number]
    dtype = next(iter(types), program.op.dtype)
    return replace(program, op=find_op(DEFAULT_OP, dtype), compiled_for=program.op)


def with_op(program: Program, binder: Binder, spelling: str) -> Program:
    written = [each.parameter for each in binder.slots if each.uses == {"write"} and each.number]
    if program.op.name in ARGS and len(written) == 2:  # an array of values, and one of indices
        value = min(written, key=_is_index)
        rest = tuple(each for each in binder.slots if each.parameter is not value)
        return _with_pair(program, binder, replace(binder, slots=rest).op(), written)
    if _takes_layout(program):
        slots = tuple(each for each in binder.slots if each.position < 2)
        first, second = (Member(each.name, each) for each in slots)
        signature = Signature("axes", slots, (first,), (second,))
    else:
        signature = binder.op()
    source, result = signature.inputs, signature.results
    element, out = source[0].slot.number, result[0].slot
    assert element
    op = program.op if element == program.op.dtype else find_op(spelling, element)
    if op.name in (*ARGS, "var") and not program.file.uses_macros:
        has_rows, fields = signature.form == "matrix", out.parameter.fields
        one_answer = has_rows or program.output == "total" or program.grid == 1
        only_index = op.name in ARGS and out.parameter.dtype[0] in "iu" and not program.line.output
        if out.parameter.dtype in DTYPES and (one_answer or only_index):
            return with_formula(
                program, binder, f"{out.short_name} = {op.name}{_operand(signature)}"
            )
        if op.name in ARGS and len(fields) == 2 and not _in_order(out.parameter, op):
            return _with_pair(program, binder, signature, fields)
    return _follow_types(replace(program, signature=signature), op)


def _with_pair(
    program: Program, binder: Binder, signature: Signature, pair: Iterable[Parameter]
) -> Program:
    """An argmin or an argmax whose values and indices are not laid out as the op's own."""
    value, index = (each.name for each in sorted(pair, key=_is_index))
    name, operand = program.op.name, _operand(signature)
    text = f"{value}, {index} = {name.removeprefix('arg')}{operand}, {name}{operand}"
    return with_formula(program, binder, text)


def _operand(signature: Signature) -> str:
    array = f"{signature.inputs[0].slot.short_name}[{', '.join(map(str, signature.axes))}]"
    return f"({array}, axis=1)" if signature.form == "matrix" else f"({array})"


def _is_index(field: Parameter) -> tuple[bool, bool]:
    """For sorting: the type tells, or else the name."""
    return field.dtype[0] in "iu", bool(_INDEX.fullmatch(field.name))


def _in_order(out: Parameter, op: Op) -> bool:
    """Whether a user's struct is laid out as the op's accumulator, as far as its fields show."""
    fields = out.fields
    if op.name in ARGS and len(fields) == 2:
        return holds(out, op) and _is_index(fields[0]) <= _is_index(fields[1])
    return op.name != "var" or len(fields) < 3 or fields[0].dtype[0] in "iu"


def _takes_layout(program: Program) -> bool:
    if [each.pointer for each in program.parameters] != [True, True, False]:
        return False
    layout = program.parameters[2]
    fits = layout.dtype == "other" and layout.itemsize == LAYOUT_BYTES
    return fits and program.file.uses_macros


def _follow_types(program: Program, op: Op) -> Program:
    """`op` is over the input's type. Its accumulator is whatever the result points to."""
    out = program.signature.results[0].slot.parameter
    if op == program.op and holds(out, op) and _in_order(out, op):
        return program
    compiled_for = program.compiled_for or program.op
    return replace(program, op=_held_by(out, op, program), compiled_for=compiled_for)


def _held_by(out: Parameter, op: Op, program: Program) -> Op:
    """The op, accumulating in what `out` points to."""
    for candidate in (op, op.plain()):
        if holds(out, candidate) and _in_order(out, candidate):
            return candidate
    if out.dtype in DTYPES and op.name in (*ARGS, "var") and not program.file.uses_macros:
        raise ReducelabError(
            f"{program.file.name} writes plain numbers, which cannot be partial results of "
            f"{op.name}: say output=total, or write a struct as {stage_for_tuples().title} does"
        )
    if out.dtype in DTYPES and not op.scalar:
        raise needs_a_tuple(program)
    if out.dtype not in DTYPES or op.roots[0].own:
        raise ReducelabError(
            f"{program.file.name}: `out` does not point to the accumulator of {op.name}: make it "
            "a number, a struct of (value, int index) for argmin and argmax or of (int count, "
            "mean, m2) for var, or Acc from reduction.cuh"
        )
    return op.accumulating_in(DTYPES[out.dtype])


def needs_a_tuple(program: Program) -> ReducelabError:
    return ReducelabError(
        f"{program.file.title} reduces one number, and {program.op.name} needs several at once: "
        f"use {stage_for_tuples().title}, or a copy of it"
    )
