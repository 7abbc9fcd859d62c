"""The keys of pack.toml and exercise.toml, and what each may hold."""

import tomllib
from collections.abc import Collection
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar

from msgspec import Struct

from reducelab.compiler.files import read_text
from reducelab.errors import ReducelabError
from reducelab.validation import Amount, Positive, Text, validate

File = TypeVar("File", bound=Struct)
# Not a tuple of two: msgspec 0.23 crashes on one in a union with a bounded number.
Size = Positive | tuple[Positive, ...]
"""A count of elements, or [rows, columns]."""


class Option(Struct, frozen=True, forbid_unknown_fields=True):
    """One of the choices for one thing that varies. An empty one is the exercise as written."""

    note: Text = ""
    op: Text = ""
    dtype: Text = ""
    replace: tuple[tuple[str, str], ...] = ()


class PackFile(Struct):
    format: int
    name: Text
    rubric: dict[str, Any] = {}
    budget: dict[str, Any] = {}
    marking: Literal["parts", "improvement"] = "parts"
    libraries: bool = True
    variants: dict[str, tuple[Option, ...]] = {}


class ExerciseFile(Struct):
    title: Text
    task: Text
    launch: Text
    starter_fails: Text
    chapter: Text = ""
    hints: tuple[Text, ...] = ()
    why: Text = ""
    budget: dict[str, Any] = {}
    minimum: dict[str, Any] = {}
    rubric: dict[str, Any] = {}
    dtype: Text = "f32"
    accumulator: Text = ""
    sizes: tuple[Size, ...] = ()
    values: tuple[tuple[int, int], ...] = ()
    measure: Size | None = None
    rows_per_block: Positive | None = None
    card: Text = "t4"
    libraries: bool | None = None
    keeps: dict[str, Any] = {}
    predict: tuple[Text, ...] = ()
    varies: tuple[Text, ...] = ()


def read_toml(path: Path, kind: type[File]) -> File:
    try:
        table = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ReducelabError(f"{path} is not TOML: {error}") from None
    table = _known_keys(table, kind.__struct_fields__, str(path))
    return validate({key: _unwrapped(value) for key, value in table.items()}, kind, str(path))


def amounts(table: dict[str, Any], keys: Collection[str], where: str) -> dict[str, float]:
    """A table of numbers, such as a budget, in the file's order."""
    table = _known_keys(table, keys, where)
    for key, value in table.items():
        validate(value, Amount, f"{where}: {key}")
    return table


def limits(
    table: dict[str, Any], keys: Collection[str], where: str
) -> tuple[dict[str, float], dict[str, str]]:
    """As `amounts`, but a limit may be arithmetic. That is given apart, and stands as 0."""
    table = _known_keys(table, keys, where)
    formulas = {key: value for key, value in table.items() if isinstance(value, str)}
    return amounts(table | dict.fromkeys(formulas, 0), keys, where), formulas


def _known_keys(table: dict[str, Any], keys: Collection[str], where: str) -> dict[str, Any]:
    """The table with its keys in lower case."""
    for key in table:
        if key.lower() not in keys:
            close = get_close_matches(key.lower(), keys, n=1)
            advice = f"did you mean {close[0]}?" if close else f"use {', '.join(keys)}"
            raise ReducelabError(f"{where}: there is no key {key!r}; {advice}")
    return {key.lower(): value for key, value in table.items()}


def _unwrapped(value: Any) -> Any:
    """Each text as one paragraph, however the file broke its lines."""
    if isinstance(value, list):
        return list(map(_unwrapped, value))
    return " ".join(value.split()) if isinstance(value, str) else value
