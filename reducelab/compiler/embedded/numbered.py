"""Text that remembers which line of the file each piece came from, however it is joined or filled.

A piece carries its line's number inside it, between two characters that no program uses.
"""

import re
from collections.abc import Sequence

_NUMBER = re.compile("\ue000(\\d+)\ue001")


def numbered(text: str, line: int) -> str:
    return f"\ue000{line}\ue001{text}"


def plain(text: str) -> str:
    return _NUMBER.sub("", text)


def lines_of(text: str) -> list[tuple[int, str]]:
    """Each line with its number. One that has none goes with the line before."""
    lines, number = [], 1
    for line in text.split("\n"):
        found = _NUMBER.search(line)
        number = int(found[1]) if found else number
        lines.append((number, plain(line)))
    return lines


def laid_out(lines: Sequence[tuple[int, str]]) -> str:
    """C++ in which each line has its number: by blank lines if they will do, or else by `#line`."""
    out: list[str] = []
    following = 1
    for number, line in lines:
        continued = bool(out) and out[-1].endswith("\\")
        if not line.strip() and not continued:
            continue
        if number != following and not continued:
            out += [""] * (number - following) if number > following else [f"#line {number}"]
            following = number
        out.append(line)
        following += 1
    return "\n".join(out) + "\n"


def for_quoting(lines: Sequence[tuple[int, str]]) -> str:
    joined: dict[int, str] = {}
    for number, line in lines:
        joined[number] = f"{joined.get(number, '').rstrip()} {line}" if number in joined else line
    return "".join(joined.get(number, "") + "\n" for number in range(1, max(joined) + 1))
