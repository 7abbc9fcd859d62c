"""A stage's source and its diff, for a terminal or a page. Piped, they are a file and a patch."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff
from itertools import dropwhile, groupby, islice
from pathlib import Path

from reducelab.errors import ReducelabError
from reducelab.report.text import Line, Role, Span, to_html, to_plain

_DIFF_ROLES: dict[str, Role] = {"+": "good", "-": "bad", "@": "accent"}
_HUNK = re.compile(r"@@ \S+ \+(?P<start>\d+)")

Rows = dict[int, str]
"""Some of a file's rows, by their numbers in the whole file."""


@dataclass(frozen=True)
class Listing:
    lines: list[Line]
    numbers: Sequence[int | None] = ()
    """Each line's number in its file, which pictures and findings cite. A page shows them."""

    def __repr__(self) -> str:
        return to_plain(self.lines)

    def _repr_html_(self) -> str:
        return to_html(self.lines, self.numbers)


def read_rows(path: Path, *, preamble: bool = True, only: str | None = None) -> Rows:
    """The preamble is a file's opening comment, less any launch line."""
    rows = list(enumerate(path.read_text(encoding="utf-8").splitlines(), 1))
    if only is not None:
        paragraphs = [list(group) for _, group in groupby(rows, key=lambda row: bool(row[1]))]
        kept = [each for each in paragraphs if only in "\n".join(text for _, text in each)]
        if not kept:
            raise ReducelabError(f"{path.name} does not contain {only!r}")
        rows = [row for each in kept for row in [*each, (each[-1][0] + 1, "")]][:-1]
    return dict(rows if preamble else dropwhile(lambda row: is_prose(row[1]), rows))


def source_listing(rows: Rows) -> Listing:
    parts = (row.partition("//") for row in rows.values())
    lines: list[Line] = [[code, Span(slashes + rest, "accent")] for code, slashes, rest in parts]
    return Listing(lines, list(rows))


def diff_listing(before: Path, after: Path, *, preamble: bool = True) -> Listing:
    """Its numbers are those of the later file."""
    old, new = (read_rows(path, preamble=preamble) for path in (before, after))
    diff = unified_diff([*old.values()], [*new.values()], before.name, after.name, lineterm="")
    rows = list(diff)
    coming: Iterator[int] = iter(())
    numbers: list[int | None] = []
    for row in rows:
        if hunk := _HUNK.match(row):
            coming = islice(new, int(hunk["start"]) - 1, None)
        numbers.append(next(coming, None) if row[0] in "+ " else None)
    return replace(diff_of(rows), numbers=numbers)


def diff_of(rows: Iterable[str]) -> Listing:
    return Listing([[Span(row, _DIFF_ROLES.get(row[0], "plain"))] for row in rows])


def is_prose(row: str) -> bool:
    return row.startswith("//") and not row.startswith("// reducelab:")
