"""The `json-reference` directive: each command's JSON fields, from the code that prints them."""

from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from reducelab.cli.documents import DOCUMENTS, SHARED
from reducelab.sim.outcome import COUNTERS


class JsonReference(SphinxDirective):
    def run(self):
        self.env.note_reread()
        titled = {" and ".join(commands): fields for commands, fields in DOCUMENTS.items()}
        return [self._section(*each) for each in (titled | SHARED).items()]

    def _section(self, title, fields):
        table = "\n".join(["| Field | Meaning |", "|---|---|", *rows(fields)])
        section = nodes.section(ids=[nodes.make_id(title)])
        section += [nodes.title(text=title), *self.parse_text_to_nodes(table)]
        return section


def rows(fields, prefix=""):
    for name, field in fields.items():
        if COUNTERS.get(name) == field:
            continue  # its parent's row points to the counters' own page
        meaning, inner = (field, {}) if isinstance(field, str) else field
        if title := next((title for title, each in SHARED.items() if each is inner), None):
            meaning += f' See <a href="#{nodes.make_id(title)}">{title.lower()}</a>.'
        yield f"| `{prefix}{name}` | {meaning} |"
        if not title and inner is not COUNTERS:
            yield from rows(inner, f"{prefix}{name}.")


def setup(app):
    app.add_directive("json-reference", JsonReference)
    return {"parallel_read_safe": True}
