"""A stage's source and its diff, for a terminal or a page. Piped, they are a file and a patch."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import unified_diff
from itertools import dropwhile
from pathlib import Path

from reducelab.errors import ReducelabError
from reducelab.report.text import Line, Role, Span, to_html, to_plain

_DIFF_ROLES: dict[str, Role] = {"+": "good", "-": "bad", "@": "accent"}


@dataclass(frozen=True)
class Listing:
    lines: list[Line]

    def __repr__(self) -> str:
        return to_plain(self.lines)

    def _repr_html_(self) -> str:
        return to_html(self.lines)


def read_rows(path: Path, *, preamble: bool = True, only: str | None = None) -> list[str]:
    """A file's rows. The preamble is its opening comment, less any launch line."""
    text = path.read_text(encoding="utf-8")
    if only is not None:
        text = "\n\n".join(part for part in text.split("\n\n") if only in part)
        if not text:
            raise ReducelabError(f"{path.name} does not contain {only!r}")
    rows = text.splitlines()
    return rows if preamble else list(dropwhile(is_prose, rows))


def source_listing(rows: list[str]) -> Listing:
    parts = (row.partition("//") for row in rows)
    return Listing([[code, Span(slashes + comment, "accent")] for code, slashes, comment in parts])


def diff_listing(before: Path, after: Path, *, preamble: bool = True) -> Listing:
    old, new = (read_rows(path, preamble=preamble) for path in (before, after))
    return diff_of(unified_diff(old, new, before.name, after.name, lineterm=""))


def diff_of(rows: Iterable[str]) -> Listing:
    return Listing([[Span(row, _DIFF_ROLES.get(row[0], "plain"))] for row in rows])


def is_prose(row: str) -> bool:
    return row.startswith("//") and not row.startswith("// reducelab:")
