"""Cut a formula that one kernel cannot compute into parts that one can."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from reducelab.formula.tree import Input, Node, Output, Tree
from reducelab.optimize.lowering import lower
from reducelab.optimize.nest import NotOneNest
from reducelab.optimize.problem import unused


def parts_of(tree: Tree) -> Iterator[Tree]:
    """In order. A later part reads an earlier one's result by its name."""
    taken = {
        *(each.name for each in tree.inputs),
        *(o.name or "" for o in tree.outputs),
        *tree.size_names,
    }
    while not _is_one_nest(tree):
        if not tree.reductions:  # results of several shapes
            yield from (replace(tree, outputs=(output,)) for output in tree.outputs)
            return
        first = tree.reductions[0]
        taken.add(name := unused("part", taken))
        yield replace(tree, outputs=(Output(name, first, first.dtype),))
        tree = _with(tree, {first: Input(first.dtype, first.shape or (1,), (), name)})
    yield tree


def _is_one_nest(tree: Tree) -> bool:
    try:
        lower(tree, {}, {}, fused=False)
    except NotOneNest:
        return False
    return True


def _with(tree: Tree, replacements: Mapping[Node, Node]) -> Tree:
    new = dict(replacements)
    for node in tree.nodes:
        if node not in new:
            new[node] = replace(node, operands=tuple(new[each] for each in node.operands))
    return replace(tree, outputs=tuple(replace(o, node=new[o.node]) for o in tree.outputs))
