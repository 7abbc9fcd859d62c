"""Put a trace's comparisons into its tree.

In `if (b > a) a = b`, nothing is made from the value that loses, and if `a` wins nothing is
written at all. Which one won shows only later, as the one that goes on to a result.
"""

from dataclasses import replace

from reducelab.sim.observers.trace.record import Cell, Comparison, Step
from reducelab.sim.observers.trace.steps import Steps

Heirs = dict[Cell, list[Cell]]
"""For each cell that is known to lead to a result, the cells through which it does."""


def with_comparisons(steps: Steps, results: list[Cell]) -> list[Step]:
    """The steps, and one more for each comparison that kept one value and dropped the rest."""
    heirs: Heirs = {cell: [] for cell in results}
    unvisited, ordered = list(steps.made_in), list(steps)
    for comparison in reversed(steps.comparisons):
        while len(unvisited) > comparison.cells_before:
            if (cell := unvisited.pop()) in heirs:
                _follow(cell, heirs)
        if winners := _winners(comparison, heirs):
            step = Step(0, "compare", comparison.line, list(comparison.rivals), winners)
            ordered.insert(comparison.after.number, step)
    return ordered


def _winners(comparison: Comparison, heirs: Heirs) -> list[Cell]:
    """A fresh cell for each winner, in its own slot, which takes over the winner's heirs."""
    fresh: dict[Cell, Cell] = {}
    for thread, rivals in comparison.rivals.items():
        match [cell for cell in rivals if cell in heirs]:
            case [winner]:
                if winner not in fresh:
                    fresh[winner] = replace(winner, threads=[], parents=[], given=False)
                fresh[winner].threads.append(thread)
                fresh[winner].derive_from(rivals)

    drawn, same_step = [], set(comparison.after.cells)
    for winner, cell in fresh.items():
        if stored := [heir for heir in heirs[winner] if heir in same_step]:
            stored[0].derive_from(cell.parents)  # it has a cell in this step already
            _follow(stored[0], heirs)
            continue
        for heir in heirs.pop(winner):
            heir.parents = [cell if parent is winner else parent for parent in heir.parents]
        _follow(cell, heirs)
        drawn.append(cell)
    return drawn


def _follow(cell: Cell, heirs: Heirs) -> None:
    for parent in cell.parents:
        heirs.setdefault(parent, []).append(cell)
