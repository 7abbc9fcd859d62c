"""Real arrays as problems: with their strides, and wherever in memory they start."""

import math
from collections.abc import Mapping
from dataclasses import replace

from reducelab.errors import BadValue, ReducelabError
from reducelab.formula.accumulators import ARGS, Op, Root
from reducelab.formula.dtypes import DTYPES, DType
from reducelab.formula.tree import Input, Output, Reduce, Tree, lengths
from reducelab.harness.layout import Layout, lay_out
from reducelab.optimize.array_views import View
from reducelab.optimize.parts import parts_of
from reducelab.optimize.problem import Problem, unused
from reducelab.optimize.schedule import SECTOR
from reducelab.optimize.values import ONE, ZERO, Product

Axes = tuple[int, ...]


def layout_of(op: Op, view: View, axes: Axes) -> Layout:
    address, _, shape, strides = view
    return lay_out(address, op.dtype.itemsize, shape, strides, axes, in_order=op.needs_index)


def result_dtype(root: Root, dtype: DType) -> DType:
    """As NumPy gives it."""
    if root.own:
        return root.number
    if root.name in ARGS:
        return DTYPES["i64"]
    return dtype if dtype.floating or root.name in ("min", "max") else root.number


def reduction_problem(op: Op, layout: Layout) -> Problem:
    """The array is called x. Each root's results are numbered as the layout's rows are."""
    kept = layout.kept if layout.rows != 1 else ()
    axes = {f"rows{k}": axis for k, axis in enumerate(kept)}
    axes |= {f"n{k}": axis for k, axis in enumerate(layout.reduced)}
    shape, sizes = tuple(axes), {name: axis.size for name, axis in axes.items()}
    x = Input(op.dtype, shape, (), "x")
    outputs = []
    for number, root in enumerate(op.roots):
        computed = DTYPES["i64"] if root.name in ARGS else root.number
        along = tuple(range(len(kept), len(shape)))
        node = Reduce(computed, shape[: len(kept)], (x,), replace(op, roots=(root,)), along)
        outputs.append(Output(f"out{number}", node, result_dtype(root, op.dtype)))
    problem = Problem(Tree(op.name, tuple(outputs), sizes), sizes)
    return _as_a_view(problem, x, layout.address, [axis.stride for axis in axes.values()])


def formula_problems(tree: Tree, views: Mapping[str, View]) -> list[Problem]:
    """One for each kernel that the formula needs."""
    require_elements(tree, tree.sizes)
    problems = []
    for part in parts_of(tree):
        problem = Problem(part, {name: tree.sizes[name] for name in part.size_names})
        for each in part.inputs:
            if (view := views.get(each.name)) and 0 not in view.shape:
                problem = _as_a_view(problem, each, view.address, _steps(view))
        problems.append(problem)
    return problems


def require_elements(tree: Tree, sizes: Mapping[str, int]) -> None:
    for node in tree.reductions:
        along = lengths(tuple(node.operands[0].shape[k] for k in node.axes), sizes)
        if 0 in along and node.op.name in ("min", "max", *ARGS):
            raise BadValue(f"a zero-size array has no {node.op.name}: the axes to reduce are empty")


def _steps(view: View) -> list[int]:
    """Its strides, in elements."""
    itemsize, shape = DTYPES[view.dtype].itemsize, view.shape
    strides = view.strides or [itemsize * math.prod(shape[k + 1 :]) for k in range(len(shape))]
    steps = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    if any(step % itemsize for step in (view.address, *steps)):
        raise ReducelabError("the array's elements are not aligned to their size: copy it first")
    return [step // itemsize for step in steps]


def _as_a_view(problem: Problem, array: Input, address: int, steps: list[int]) -> Problem:
    """A stride that does not follow from the sizes becomes a parameter of the kernel."""
    sizes, counts = dict(problem.sizes), lengths(array.shape, problem.sizes)
    taken = {*sizes, *(each.name for each in problem.tree.inputs)}
    taken |= {output.name or "" for output in problem.tree.outputs}
    known: dict[int, Product] = {0: ZERO, 1: ONE}
    strides = [ZERO] * len(steps)
    for axis in sorted(range(len(steps)), key=lambda k: abs(steps[k])):
        step = steps[axis]
        if step not in known:
            sizes[name := unused(f"{array.name}_stride{axis}", taken)] = step
            known[step] = (name,)
        strides[axis] = known[step]
        known.setdefault(step * counts[axis], (array.shape[axis], *known[step]))
    return replace(
        problem,
        sizes=sizes,
        strides={**problem.strides, array.name: tuple(strides)},
        offsets={**problem.offsets, array.name: address % SECTOR},
    )
