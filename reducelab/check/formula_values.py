"""Inputs that single out one element of each row, so that a formula's answer depends on it."""

import math
from dataclasses import replace

import numpy as np

from reducelab.formula.dtypes import DTYPES
from reducelab.formula.evaluation import expect
from reducelab.formula.functions import EXPONENTIALS, FUNCTIONS
from reducelab.formula.ops import ARGS, find_op
from reducelab.formula.tree import Elementwise, Output, Reduce, Tree
from reducelab.harness.case import Case, case_of
from reducelab.harness.program import Program

STEP = 37  # from one row's place to the next one's: a prime, so that every place gets a turn
OVERFLOWS_EXP = 200


def picks(node: Reduce) -> bool:
    """Whether one element decides it."""
    return node.op.name in ("min", "max", *ARGS)


def functions(tree: Tree) -> set[str]:
    return {each.function for each in tree.nodes if isinstance(each, Elementwise)}


def is_inexact(tree: Tree) -> bool:
    """Whether its answers round on any input."""
    averages = any(each.op.name in ("mean", "var") for each in tree.reductions)
    return averages or any(FUNCTIONS[name].takes == "floats" for name in functions(tree))


def with_winners(program: Program, case: Case, reduction: int, first: int) -> Case | None:
    """Move what counts most in each row of a reduction: to `first` in the first row, and so on."""
    assert program.tree
    node = program.tree.reductions[reduction]
    operand, arrays = node.operands[0], dict(case.arrays)
    find = find_op("argmin" if node.op.name.endswith("min") else "argmax", operand.dtype)
    where = Output(None, replace(node, op=find, dtype=DTYPES["i64"]), DTYPES["i64"])
    finder = Tree("", (where,), {**program.tree.sizes, **case.sizes})
    winners = expect(finder, arrays)[0].values
    rows = np.arange(winners.size)
    steep = node.op.name == "max" and not functions(program.tree).isdisjoint(EXPONENTIALS)
    for each in finder.inputs:
        if each.shape != operand.shape:
            continue
        last = range(-len(node.axes), 0)
        by_row = np.moveaxis(arrays[each.name], node.axes, last)
        matrix = by_row.reshape(winners.size, -1).copy()
        length = matrix.shape[1]
        places = (first + rows * (STEP if length % STEP else 1)) % length
        matrix[rows, winners], matrix[rows, places] = matrix[rows, places], matrix[rows, winners]
        if steep and each is operand and each.dtype.floating:
            # A softmax is right with any number for its max, until an exponential overflows.
            matrix[rows, places] += OVERFLOWS_EXP
        arrays[each.name] = np.moveaxis(matrix.reshape(by_row.shape), last, node.axes).copy()
    return _if_finite(case_of(program, arrays, case.sizes))


def with_weight(program: Program, case: Case, reduction: int, heavy: range) -> Case | None:
    """Let only these elements of a row weigh much. Spaced ones move along by one in each row."""
    assert program.tree
    node, name = program.tree.reductions[reduction], program.signature.inputs[0].name
    if node.operands[0].shape != program.tree.main_shape:
        return None
    last = range(-len(node.axes), 0)
    by_row = np.moveaxis(case.data, node.axes, last)
    matrix = by_row.reshape(-1, math.prod(case.data.shape[axis] for axis in node.axes))
    rows, columns = np.indices(matrix.shape, sparse=True)
    if heavy.step > 1:
        chosen = (columns - rows - heavy.start) % heavy.step == 0
    else:
        chosen = (heavy.start <= columns) & (columns < heavy.stop)
    weighted = np.where(chosen, matrix.max(axis=1, keepdims=True), matrix)
    data = np.moveaxis(weighted.reshape(by_row.shape), last, node.axes).copy()
    return _if_finite(case_of(program, {**case.arrays, name: data}, case.sizes))


def negated(program: Program, case: Case) -> Case | None:
    name = program.signature.inputs[0].name
    if not program.op.dtype.signed:
        return None
    return _if_finite(case_of(program, {**case.arrays, name: -case.data}, case.sizes))


def _if_finite(case: Case) -> Case | None:
    return case if all(np.isfinite(each.values).all() for each in case.expected) else None
