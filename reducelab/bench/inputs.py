"""A job's arrays, and the judge of anyone's answers to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reducelab.bench.jobs import DOT, Job
from reducelab.findings import Finding
from reducelab.formula.answers import judge, judge_formula
from reducelab.formula.dtypes import DTYPES, Array
from reducelab.formula.ops import find_op
from reducelab.formula.samples import sample
from reducelab.harness.case import Case
from reducelab.optimize.problem import Problem

DEPTH = 4096
"""The roundings that anyone's variance is allowed. Sums, extremes and indices must be exact."""
DISTINCT_ROWS = 61
"""A softmax's input repeats these, since the tolerance of every element is slow to work out."""


class Inputs(NamedTuple):
    arrays: dict[str, Array]
    """x comes first."""
    judge: Callable[[Sequence[Array]], Finding | None]


def inputs_for(job: Job) -> Inputs:
    workload = job.workload
    if workload.formula and workload != DOT:
        return _repeated_rows(job)
    op = find_op("sum" if workload == DOT else workload.op, DTYPES[workload.dtype])
    case = Case.generate(op, job.shape, job.axis)
    arrays, expected = {"x": case.data}, case.expected
    if workload == DOT:  # the products are the sum's test input, so they add up exactly too
        y = np.resize(np.array([1, -2, 0.5, 4, -1, 2, -0.25], np.float32), job.shape)
        arrays = {"x": case.data / y, "y": y}
    return Inputs(arrays, lambda answers: judge(op, answers, expected, DEPTH, job.n))


def _repeated_rows(job: Job) -> Inputs:
    rows, columns = job.shape
    problem = Problem.of(job.workload.formula, shape=(min(rows, DISTINCT_ROWS), columns))
    drawn = sample(problem.tree, problem.sizes)
    assert drawn
    (right,) = drawn.expected

    def judge_rows(answers: Sequence[Array]) -> Finding | None:
        for top in range(0, rows, DISTINCT_ROWS):
            some = answers[0][top : top + DISTINCT_ROWS]
            bound = right.tolerance(0)[: some.size]
            part = replace(right, values=right.values[: some.size], bound=bound)
            if wrong := judge_formula(problem.tree, [some], [part], job.n):
                return wrong
        return None

    arrays = {name: array for name, array in drawn.arrays.items() if np.ndim(array)}
    return Inputs({"x": np.resize(arrays.pop("x"), job.shape), **arrays}, judge_rows)
