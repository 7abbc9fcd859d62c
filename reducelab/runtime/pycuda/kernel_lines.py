"""Finds where a string of CUDA was written, so that findings can name the user's own lines.

The string may have been formatted, joined to others or read from a file, so its lines are matched
with those of every likely place, as a diff would match them.
"""

import ast
import itertools
import linecache
import re
import sys
import warnings
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from reducelab.runtime.pycuda.frames import is_the_users, user_frames

_MOST_FILES = 200


class Placement(NamedTuple):
    path: str
    lines: list[int]
    """For each line of the string, its line in that file."""

    def line(self, number: int) -> int:
        return self.lines[min(number, len(self.lines)) - 1] if number else 0

    def renumbered(self, ptx: str, source: str) -> str:
        """The PTX, with the file's lines in place of the string's."""
        files = re.findall(rf'\.file\s+(\d+)\s+(?:"[^"\n]*"\s+)?"{re.escape(source)}"', ptx)
        location = re.compile(r"(\.loc|inlined_at)\s+(\d+)\s+(\d+)")
        return location.sub(
            lambda m: f"{m[1]} {m[2]} {self.line(int(m[3]))}" if m[2] in files else m[0], ptx
        )


class _Passage(NamedTuple):
    path: str
    first_line: int
    rows: list[str]


def place(text: str) -> Placement | None:
    """None if no file seems to hold it."""
    rows = [row.strip() for row in text.split("\n")]
    telling = [row for row in rows if len(row) > 8]
    ranked: list[tuple[float, _Passage]] = []
    for path in itertools.islice(dict.fromkeys(_likely_files()), _MOST_FILES):
        for passage in _passages(path):
            joined = "\n".join(passage.rows)
            found = sum(row in joined for row in telling) / max(len(telling), 1)
            if found:
                ranked.append((found - abs(len(passage.rows) - len(rows)) * 1e-6, passage))
        if any(score > 0.999 for score, _ in ranked):
            break
    ranked.sort(key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < 0.25:
        return None
    best, lines = ranked[0][1], [0] * len(rows)
    for _, passage in ranked[:5]:
        if passage.path == best.path:
            _align(rows, passage, lines, edits=passage is best)
    filled = itertools.accumulate(lines, lambda last, line: line or last, initial=best.first_line)
    return Placement(best.path, list(filled)[1:])


def _align(rows: list[str], passage: _Passage, lines: list[int], edits: bool) -> None:
    """Place the rows that have no line yet. With `edits`, changed rows are placed too."""
    matcher = SequenceMatcher(None, rows, passage.rows, autojunk=False)
    for tag, start, stop, other, other_stop in matcher.get_opcodes():
        if tag == "equal" or (edits and tag == "replace"):
            for row, there in zip(range(start, stop), range(other, other_stop), strict=False):
                if tag == "equal" or stop - start == other_stop - other:
                    lines[row] = lines[row] or passage.first_line + there
    for row, text in enumerate(rows):  # as where a line of Python holds one line of CUDA
        if not lines[row] and len(text) > 8:
            holders = (k for k, there in enumerate(passage.rows) if text in there)
            lines[row] = next((passage.first_line + k for k in holders), 0)


def _likely_files() -> Iterator[str]:
    running = [frame.f_code.co_filename for frame in user_frames()]
    yield from running
    yield from (path for path in reversed(linecache.cache) if "ipy" in path and is_the_users(path))
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and path.endswith(".py") and is_the_users(path):
            yield path
    for folder in [*(Path(path).parent for path in running), Path()]:
        for pattern in ("*.cu", "*.cuh", "*/*.cu", "../*.cu", "../*/*.cu"):
            yield from map(str, itertools.islice(folder.glob(pattern), _MOST_FILES))


def _passages(path: str) -> Iterator[_Passage]:
    rows = linecache.getlines(path)
    stripped = [row.strip() for row in rows]
    if path.endswith((".cu", ".cuh")):
        yield _Passage(path, 1, stripped)
        return
    try:
        with warnings.catch_warnings(action="ignore"):  # Python has given them once already
            tree = ast.parse("".join(rows))
    except (SyntaxError, ValueError):
        return
    spans = {
        (node.lineno, node.end_lineno)
        for node in ast.walk(tree)
        if isinstance(node, ast.JoinedStr)
        or (isinstance(node, ast.Constant) and isinstance(node.value, str) and ";" in node.value)
    }
    for first, last in sorted(spans):
        yield _Passage(path, first, stripped[first - 1 : last])
