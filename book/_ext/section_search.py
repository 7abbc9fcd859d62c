"""A search that finds sections, glossary entries and options, and shows an excerpt of each.

Sphinx's own finds whole pages, and fetches its excerpts, which a browser forbids from file://.
So the book's text goes into a script, with the ranking in section_search.js.
"""

import json
from collections.abc import Iterator
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx

SCRIPT = "section_search.js"


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", _load_script)
    app.connect("build-finished", _write_script)
    return {"parallel_read_safe": True}


def _load_script(app: Sphinx, page: str, *_: object) -> None:
    if page == "search":
        app.add_js_file(SCRIPT, loading_method="defer")


def _write_script(app: Sphinx, error: Exception | None) -> None:
    if error or app.builder.format != "html":
        return
    pages = sorted(app.env.found_docs)
    entries = [entry for page in pages for entry in _entries(page, app.env.get_doctree(page))]
    ranking = Path(__file__).with_name(SCRIPT).read_text("utf-8")
    script = f"const ENTRIES = {json.dumps(entries)};\n{ranking}"
    Path(app.outdir, "_static", SCRIPT).write_text(script, "utf-8")


def _entries(page: str, doctree: nodes.document) -> Iterator[dict[str, object]]:
    for node in doctree.findall(_is_entry):
        parents = [each for each in _ancestors(node) if _is_entry(each)]
        anchor = (node if isinstance(node, nodes.section) else node[0])["ids"][0]
        names = [each.astext() for each in node if isinstance(each, nodes.title | nodes.term)]
        body = [each for each in node if not isinstance(each, nodes.title | nodes.term)]
        yield {
            "page": f"{page}.html",
            "anchor": anchor,
            "trail": [each[0].astext() for each in reversed(parents)],
            "names": names,
            "text": " ".join(" ".join(map(_own_text, body)).split()),
        }


def _is_entry(node: nodes.Node) -> bool:
    """A section with a heading, which a question's body lacks, or a definition with an anchor."""
    if isinstance(node, nodes.definition_list_item):
        return bool(node[0]["ids"])
    return isinstance(node, nodes.section) and isinstance(node[0], nodes.title)


def _ancestors(node: nodes.Node) -> Iterator[nodes.Element]:
    while node := node.parent:
        yield node


def _own_text(node: nodes.Node) -> str:
    """Without the entries inside it, or cells' output, which repeats from page to page."""
    if isinstance(node, nodes.Text):
        return node.astext()
    is_output = node.get("nb_element") == "cell_code_output"
    if is_output or _is_entry(node) or isinstance(node, nodes.raw | nodes.title | nodes.Invisible):
        return " "
    gap = "" if isinstance(node, nodes.TextElement) else " "
    return gap.join(map(_own_text, node.children))
