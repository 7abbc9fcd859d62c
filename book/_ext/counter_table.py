"""The `counter-table` directive: every counter, and what else a budget can limit."""

from sphinx.util.docutils import SphinxDirective

from reducelab.classroom.budget import MEASURES
from reducelab.sim.outcome import COUNTERS, NSIGHT_METRICS


class CounterTable(SphinxDirective):
    def run(self):
        self.env.note_reread()
        rows = [f"| `{name}` | {describe(name)} |" for name in MEASURES]
        return self.parse_text_to_nodes("\n".join(["| Counter | Counts |", "|---|---|", *rows]))


def describe(name):
    if metric := NSIGHT_METRICS.get(name):
        return f"{MEASURES[name]}<br>Nsight Compute: `{metric}`"
    return MEASURES[name] + ("" if name in COUNTERS else " (only in an exercise's budget)")


def setup(app):
    app.add_directive("counter-table", CounterTable)
    return {"parallel_read_safe": True}
