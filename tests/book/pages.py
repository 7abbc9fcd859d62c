"""The book's pages, named as its table of contents names them."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

BOOK = Path(__file__).parents[2] / "book"
HTML = BOOK / "_build" / "html"

PAGES = re.findall(r"(?:root|file): (\S+)", (BOOK / "_toc.yml").read_text("utf-8"))


def source(name):
    return (BOOK / f"{name}.md").read_text("utf-8")


CHAPTERS = PAGES[: PAGES.index("reference/commands")]
NOTEBOOKS = [name for name in CHAPTERS if "\nkernelspec:" in source(name)]


@cache
def anchors(path):
    return set(re.findall(r'\bid="([^"]+)"', path.read_text("utf-8")))


def leads_somewhere(link):
    address = urlsplit(link)
    path = Path(url2pathname(address.path))
    return path.is_file() and (not address.fragment or unquote(address.fragment) in anchors(path))
