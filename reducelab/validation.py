"""Check parsed TOML or JSON against annotated types, and say which key is wrong when one is."""

import re
import sys
from typing import Annotated, TypeVar

import msgspec

from reducelab.errors import ReducelabError

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]
Text = Annotated[str, msgspec.Meta(pattern=r"\S")]

# msgspec's words, and those of someone who edits the file.
_WORDS = {
    r"Object missing required field `(\w+)`": r"it lacks \1",
    r"`str` matching regex '\\\\S'": "some text",
    r"<= 1\.79\S+": "that is finite",
    r"Invalid enum value": "it cannot be",
    r" \| null": "",
    r"`str`": "text",
    r"`int`": "a whole number",
    r"`float`": "a number",
    r"`bool`": "true or false",
    r"`array`": "a list",
    r"`object`": "a table",
    r"^Expected": "expected",
}


def validate(data: object, kind: type[T], where: str, *, strict: bool = True) -> T:
    """`data` as a `kind`. An error starts with `where`, then gives the key and the cause."""
    try:
        return msgspec.convert(data, kind, strict=strict)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$")
        for theirs, ours in _WORDS.items():
            cause = re.sub(theirs, ours, cause)
        parts = (where, key.strip(".`"), cause[:200])
        raise ReducelabError(": ".join(filter(None, parts))) from None
