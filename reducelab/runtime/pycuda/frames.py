"""The user's side of the call stack: which line is running, and what it calls its values."""

import linecache
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import FrameType

from reducelab.runtime.log import Site

_NOT_THE_USERS = (
    *(str(Path(__file__).parents[2] / "_")[:-1], "<frozen", "<timeit"),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)


@cache
def is_the_users(path: str) -> bool:
    return not path.startswith(_NOT_THE_USERS)


def user_frames(frame: FrameType | None = None) -> Iterator[FrameType]:
    """The innermost first."""
    frame = frame or sys._getframe(1)
    while frame:
        if is_the_users(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def site_of(frame: FrameType) -> Site:
    return Site(frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno)


def variable_holding(value: object) -> str:
    """Its name in the running line, or failing that anywhere in that function. May be empty."""
    if not (frame := next(user_frames(), None)):
        return ""
    variables = frame.f_locals
    for name in re.findall(r"(?:\w+\.)?\w+", linecache.getline(*site_of(frame))):
        owner, _, attribute = name.partition(".")
        found = variables.get(owner, frame.f_globals.get(owner))
        if found is value:
            return str(owner)
        if attribute and getattr(found, "__dict__", {}).get(attribute) is value:
            return str(name)
    return next((n for n, each in list(variables.items()) if each is value and n[0] != "_"), "")
