"""A notebook's code cells, with each line's number in the .ipynb file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from reducelab.compiler.embedded.numbered import lines_of, numbered, plain
from reducelab.errors import ReducelabError

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(\s*:)?')


def code_cells(text: str, path: Path) -> Iterator[list[tuple[int, str]]]:
    lines = (
        _STRING.sub(lambda s, n=number: s[0] if s[1] else '"' + numbered(s[0][1:], n), line)  # type: ignore[misc]
        for number, line in enumerate(text.split("\n"), 1)
    )
    try:
        for cell in json.loads("\n".join(lines))["cells"]:
            if plain(cell["cell_type"]) == "code":
                yield lines_of("".join(cell["source"]).replace("\r", ""))
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ReducelabError(f"{path} is not a notebook; open it in Jupyter and save it") from None
