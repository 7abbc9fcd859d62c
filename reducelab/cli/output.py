"""Printing. Results go to stdout; notes and errors go to stderr."""

import json
import os
from collections.abc import Iterable
from typing import Any

import typer

from reducelab.report.text import Line, Span, to_ansi, to_plain


def show(lines: Iterable[Line], *, err: bool = False) -> None:
    """Print lines, in colour on a terminal unless NO_COLOR is set."""
    render = to_plain if os.environ.get("NO_COLOR") else to_ansi
    typer.echo(render(lines), err=err)


def show_json(document: Any) -> None:
    typer.echo(json.dumps(document, indent=2, allow_nan=False))


def note(message: str) -> None:
    """Say something that is no part of the result, such as where a file went."""
    show([[Span(message, "quiet")]], err=True)


def complain(message: str) -> None:
    """One line, and under it any indented ones, which quote a formula."""
    cause, *quoted = (" ".join(part.splitlines()) for part in message.split("\n  "))
    show([[Span("reducelab: ", "bad"), cause], *([f"  {line}"] for line in quoted)], err=True)
