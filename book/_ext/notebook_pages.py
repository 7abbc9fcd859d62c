"""For each chapter: a notebook to download, a link to it, and its files shown as files."""

import re
from base64 import b64encode
from pathlib import Path

import nbformat
from docutils import nodes
from plain_notebook import plain_notebook
from sphinx.application import Sphinx

import reducelab
from reducelab.harness.catalog import STAGES_DIR

FILE_CELL = re.compile(r"%%writefile (?P<name>\S+)\n(?P<text>.*)", re.DOTALL)
LANGUAGES = {".cu": "cuda", ".cuh": "cuda", ".py": "python", ".toml": "toml", ".yml": "yaml"}
NOT_CHAPTERS = ("reference/", "credits")  # their cells may need more than the package


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", _depend_on_the_code)
    app.connect("doctree-read", _show_files)
    app.connect("html-page-context", _offer_notebook, priority=400)  # before the theme's buttons
    return {"parallel_read_safe": True}


def _depend_on_the_code(app: Sphinx, doctree: nodes.document) -> None:
    """So that a page runs again after a change to a stage or to the package."""
    if _is_notebook(app, app.env.docname):
        for folder in (STAGES_DIR, Path(reducelab.__file__).parent):
            for path in folder.rglob("*.*"):
                if path.suffix != ".pyc":
                    app.env.note_dependency(str(path))


def _is_notebook(app: Sphinx, page: str) -> bool:
    return "kernelspec" in app.env.metadata.get(page, {})


def _show_files(app: Sphinx, doctree: nodes.document) -> None:
    """Without its `%%writefile`, a file can be copied, and is numbered as findings number it."""
    for block in list(doctree.findall(nodes.literal_block)):
        if cell := FILE_CELL.match(block.astext()):
            name, text = cell["name"], cell["text"]
            language = LANGUAGES.get(Path(name).suffix, "text")
            listing = nodes.literal_block(text, text, language=language, linenos=True)
            block.replace_self([nodes.paragraph(text=name, classes=["file-name"]), listing])
        elif block.astext().startswith("%%reducelab"):
            block["language"] = "cuda"


def _offer_notebook(app: Sphinx, page: str, template: str, context: dict, doctree: object) -> None:
    if not _is_notebook(app, page) or page.startswith(NOT_CHAPTERS):
        return
    name = context["ipynb_source"] = f"{page}.ipynb"
    path = Path(app.outdir, "_sources", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(plain_notebook(Path(app.env.doc2path(page)).read_text("utf-8")), path)

    # From file://, a browser shows a linked file as text, whatever `download` says. Data it saves.
    address = f"data:application/x-ipynb+json;base64,{b64encode(path.read_bytes()).decode()}"
    link = f'<a href="{address}" download="{path.name}">Download as a notebook</a>'
    heading_end = f'</h1><p class="notebook-link">{link}</p>'
    context["body"] = context["body"].replace("</h1>", heading_end, 1)
