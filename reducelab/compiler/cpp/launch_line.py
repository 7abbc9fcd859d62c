"""The one comment that says how to launch a kernel: `// reducelab: op=max block=256`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from reducelab.errors import ReducelabError


@dataclass(frozen=True)
class LaunchLine:
    """What the comment says. A key that it leaves out is None."""

    op: str | None = None
    block: int | None = None
    per_thread: int | None = None
    grid: int | Literal["card"] | None = None
    shared: int | None = None
    output: Literal["partials", "total"] | None = None
    kernel: str | None = None
    load_bytes: int | None = None
    rows_per_block: int | None = None


# Strings are matched too, so that a `//` inside one does not start a comment.
_COMMENT_OR_STRING = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_LAUNCH_LINE = re.compile(r"^(?:[/*!]|[^\S\n])*+reducelab[^\S\n]*:(.*)", re.I | re.MULTILINE)
_KEY = re.compile(r"(?<![\w-])(per\s+thread|[\w-]++)\s*=", re.IGNORECASE)
_KERNEL = re.compile(r"(?:::)?[^\W\d]\w*(?:::\w+)*(?:\s*<[\w\s,:<>*+\-/().]*>)?")
MAX_LENGTH = 1000


def parse_launch_line(text: str, file_name: str = "the file") -> LaunchLine:
    """The launch line among the comments of a whole file."""
    found = [
        (comment.start() + line.start(), line[1].strip().removesuffix("*/").strip(" *"))
        for comment in _COMMENT_OR_STRING.finditer(text)
        if comment[0].startswith("/")
        for line in _LAUNCH_LINE.finditer(comment[0])
    ]
    if not found:
        return LaunchLine()
    numbers = [text.count("\n", 0, offset) + 1 for offset, _ in found[:2]]
    if len(found) > 1:
        raise ReducelabError(
            f"{file_name} has launch lines on lines {numbers[0]} and {numbers[1]}; keep one"
        )
    try:
        return LaunchLine(**_settings(found[0][1]))
    except ValueError as error:
        raise ReducelabError(f"{file_name}, line {numbers[0]}: {error}") from None


def kernel_name(text: str) -> str:
    """`text`, if it can name a kernel. It is pasted into C++, so nothing else may pass."""
    if len(text) > MAX_LENGTH or not _KERNEL.fullmatch(text):
        raise ValueError("a name such as blockSum or blockSum<float, 256>")
    return " ".join(text.split())


def _settings(line: str) -> dict[str, Any]:
    if len(line) > MAX_LENGTH:
        raise ValueError(f"the launch line is longer than {MAX_LENGTH} characters; shorten it")
    stray, *pairs = _KEY.split(line.partition(" //")[0])
    if stray.strip():
        raise ValueError(f"the launch line has {stray.strip()!r}; write key=value, as in block=256")
    settings: dict[str, Any] = {}
    for spelling, value in zip(pairs[::2], pairs[1::2], strict=True):
        key = re.sub(r"[\s-]+", "_", spelling.lower())
        if key not in _READERS:
            raise ValueError(f"the launch line has no key {spelling!r}; {_suggest(key)}")
        if key in settings:
            raise ValueError(f"the launch line gives {key} twice; keep one")
        value = value.strip().rstrip(",;").strip().strip("\"'")
        try:
            settings[key] = _READERS[key](value)
        except ValueError as error:
            raise ValueError(f"{key} cannot be {value!r}; write {error}") from None
    return settings


def _suggest(key: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(key, list(_READERS), n=1)
    return f"did you mean {close[0]}?" if close else f"the keys are {', '.join(_READERS)}"


def _number(low: int, high: int, otherwise: str = "") -> Callable[[str], int]:
    def read(value: str) -> int:
        if not re.fullmatch(r"[0-9]+(_[0-9]+)*", value) or not low <= int(value) <= high:
            raise ValueError(f"a whole number from {low} to {high}{otherwise}")
        return int(value)

    return read


def read_grid(value: str) -> int | str:
    return "card" if value.lower() == "card" else _number(1, 2**31 - 1, ", or card")(value)


def _op(value: str) -> str:
    if value.lower().endswith((".h", ".cuh", ".hpp", ".cu")):
        return value
    if not re.fullmatch(r"[\w+*-]+(\s*,\s*[\w+*-]+)*", value):
        raise ValueError("an operation such as sum, or the path of a header")
    return "".join(value.lower().split())


def _output(value: str) -> str:
    if value.lower() not in ("partials", "total"):
        raise ValueError("partials or total")
    return value.lower()


_READERS: dict[str, Callable[[str], Any]] = {
    "op": _op,
    "block": _number(1, 1024),
    "per_thread": _number(1, 2**31 - 1),
    "grid": read_grid,
    "shared": _number(0, 227 * 1024),  # the most that any card gives one block
    "output": _output,
    "kernel": kernel_name,
    "load_bytes": _number(1, 16),
    "rows_per_block": _number(1, 2**31 - 1),
}
