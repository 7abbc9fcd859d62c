"""Run several chapters at once, which is most of a build. jupyter-book has no flag for it."""

import os

from sphinx.application import Sphinx

MOST_AT_ONCE = 4


def setup(app: Sphinx) -> dict[str, bool]:
    app.parallel = min(os.cpu_count() or 1, MOST_AT_ONCE)
    # It does not say that it is safe, but it acts only after every page has been read.
    if numbering := app.extensions.get("sphinx_multitoc_numbering"):
        numbering.parallel_read_safe = True
    return {"parallel_read_safe": True}
