"""The formula of a host function: what its launch line says, or those that it may compute."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from reducelab.check.function_roles import Function, Roles
from reducelab.check.inference.formulas import FINISHED, MERGING, NORMALISING, Candidate, filled
from reducelab.compiler.cpp.launch_line import LaunchLine
from reducelab.errors import ReducelabError
from reducelab.formula.binding import bind
from reducelab.formula.parser import parse_formula
from reducelab.formula.syntax import FormulaError
from reducelab.formula.tree import Tree, spell


class Task(NamedTuple):
    """A formula in the function's own names. An output with the function's name is its result."""

    tree: Tree
    sizes: dict[str, str]
    """The formula's name for each parameter that is a size."""


def stated_task(function: Function, roles: Roles, line: LaunchLine) -> Task:
    if line.computes:
        return _bound(function, roles, line.computes)
    if len(roles.inputs) != 1:
        raise ReducelabError(
            f"an op needs one input, and {function.name} has {len(roles.inputs)}: say what it "
            'computes, as in `// reducelab: computes="sum(a * b)"`'
        )
    along = ", axis=1" * (len(roles.sizes) == 2)
    array = roles.inputs[0] + spell(tuple(roles.sizes))
    ops = (repr(op) if "." in op else op for op in str(line.op).split(","))
    return _bound(function, roles, ", ".join(f"{op}({array}{along})" for op in ops))


def likely_tasks(function: Function, roles: Roles, constants: Sequence[str]) -> Iterator[Task]:
    """Those that use all its inputs. `constants` are numbers in its file that may be an epsilon."""
    results = len(roles.outputs) or bool(function.result)
    if results != 1 or not roles.inputs or len(roles.sizes) > 2:
        return
    (x, *rest), shape = roles.inputs, tuple(roles.sizes)
    epsilons = [name for name in roles.scalars if name.lower().startswith("eps")]
    for axes in [(0,)] if len(shape) == 1 else [(1,), (0,), (0, 1)]:
        for other in dict.fromkeys([tuple(shape[k] for k in axes), shape]):
            for pattern in MERGING | FINISHED | NORMALISING:
                blank, others = Candidate("", x, {x: shape}, pattern), dict.fromkeys(rest, other)
                for each in filled(blank, axes, others, epsilons or ["0", *constants]):
                    if len(each.shapes) == len(roles.inputs):
                        with suppress(ReducelabError):  # types or names that do not suit it
                            yield _bound(function, roles, each.shaped)


def _bound(function: Function, roles: Roles, text: str) -> Task:
    formula, scalars = parse_formula(text), [*roles.sizes, *roles.scalars]
    tree = bind(formula, dtypes=roles.dtypes, scalars=scalars, outputs=roles.arrays)
    for each in tree.inputs:
        if each.name not in (roles.arrays if each.shape else scalars):
            cause = f"{function.name} has no parameter called {each.name}"
            raise FormulaError(cause, formula.mentions[each.name])
    spare = [name for name in roles.outputs if name not in formula.defined]
    spare += [function.name] * bool(function.result)
    outputs = []
    for output in tree.outputs:
        if output.name not in roles.arrays and not spare:
            raise ReducelabError(f"{function.name} has no array for {output.name or 'the result'}")
        name = str(output.name) if output.name in roles.arrays else spare.pop(0)
        dtype = roles.dtypes.get(name) or function.result or output.dtype
        outputs.append(replace(output, name=name, dtype=dtype))
    # Integers that are left over get the sizes that are, as `int N` gets the n of sum(x).
    left = [name for name in tree.size_names if name not in roles.sizes]
    unused = [name for name in roles.sizes if name not in (*tree.size_names, *formula.mentions)]
    if len(unused) != len(left):
        raise ReducelabError(
            f"cannot match the formula's sizes with the parameters of {function.name}: name them "
            "alike, as in x[M, N], and give any other integer a value, as in K=3"
        )
    sizes = {name: name for name in tree.size_names if name in roles.sizes}
    return Task(replace(tree, outputs=tuple(outputs)), sizes | dict(zip(unused, left, strict=True)))
