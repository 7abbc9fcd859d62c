"""Tells an endless `while` from a slow one: a turn begins with all that it reads as it was before.

A loop that can reach a clock, a file or anything else that we cannot see into is never judged.
"""

import ast
import linecache
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np
from xxhash import xxh3_128_digest

from reducelab.runtime.context import Context
from reducelab.runtime.pycuda.frames import is_the_users, user_frames

_MOST_TURNS, _MOST_LINES, _MOST_ITEMS = 8, 10_000, 10_000
_OUR_THREADS = 2
_KNOWN = ("math", "numpy", "pycuda", "reducelab")
_UNPREDICTABLE = ("random", "curandom", "rand", "input", "open", "load", "eval", "exec", "globals")


class _Opaque(Exception):
    """A value may change with nothing to show for it."""


class LoopWatch:
    """Follows the main thread's running loops for a few turns."""

    def __init__(self, context: Context, on_endless: Callable[[FrameType], None]) -> None:
        self._context, self._on_endless = context, on_endless
        self._turns: dict[tuple[FrameType, ast.While], list[Hashable]] = {}
        self._lines = self._copies = 0

    def start(self, frame: FrameType | None) -> None:
        """It must be called in the main thread."""
        if sys.gettrace() or threading.active_count() > _OUR_THREADS:
            return
        self._lines, self._copies = 0, self._context.copies_out
        for each in user_frames(frame):
            for loop in _loops(each.f_code.co_filename):
                if _is_in(each, loop):
                    self._turns[each, loop], each.f_trace = [], self._trace
        if self._turns:
            sys.settrace(lambda *event: None)

    def _trace(self, frame: FrameType, event: str, _: object) -> Any:
        self._lines += 1
        for key in [key for key in self._turns if key[0] is frame]:
            loop, turns = key[1], self._turns[key]
            if event != "line" or not _is_in(frame, loop) or len(turns) > _MOST_TURNS:
                del self._turns[key]
            elif frame.f_lineno == loop.lineno:
                try:
                    turns.append(self._state(frame, loop))
                except (_Opaque, RecursionError):
                    del self._turns[key]
                # The card counts only once a turn has been seen to read it.
                if len(turns) > 2 and turns[-1] in turns[1:-1]:
                    self._on_endless(frame)
        if self._turns and self._lines < _MOST_LINES:
            return self._trace
        self._turns.clear()
        return sys.settrace(None)

    def _state(self, frame: FrameType, loop: ast.While) -> Hashable:
        values = _values(list(_names_read(loop)), frame.f_globals | dict(frame.f_locals))
        return values, self._context.what_host_sees(self._copies)


@cache
def _loops(path: str) -> list[ast.While]:
    with suppress(SyntaxError, ValueError):
        tree = ast.parse("".join(linecache.getlines(path)))
        return [node for node in ast.walk(tree) if isinstance(node, ast.While)]
    return []


def _is_in(frame: FrameType, loop: ast.While) -> bool:
    return loop.lineno <= (frame.f_lineno or 0) <= (loop.end_lineno or 0)


def _names_read(node: ast.AST) -> Iterator[str]:
    """What is only counted up, or printed, cannot end the loop."""
    match node:
        case ast.Call(func=ast.Name("print")):
            calls = (each for each in ast.walk(node) if isinstance(each, ast.Call))
            inner = [each.func for each in calls if each is not node]
            yield from (name for each in inner for name in _names_read(each))
            return
        case ast.Name(name, ast.Load()) | ast.Attribute(attr=name):
            yield name
    for child in ast.iter_child_nodes(node):
        yield from _names_read(child)


def _values(names: list[str], variables: dict[str, Any]) -> Hashable:
    if any(name in _UNPREDICTABLE for name in names):
        raise _Opaque
    return tuple(_value(variables[name]) for name in names if name in variables)


def _value(value: Any) -> Hashable:
    if value is None or isinstance(value, int | float | complex | str | bytes | range | np.generic):
        return repr(value) if isinstance(value, float | np.generic) else value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.shape, xxh3_128_digest(np.ascontiguousarray(value).view(np.uint8).data)
    if type(value) in (tuple, list, dict) and len(value) < _MOST_ITEMS:
        return tuple(map(_value, value.items() if isinstance(value, dict) else value))
    if isinstance(value, FunctionType) and is_the_users(value.__code__.co_filename):
        held = [cell.cell_contents for cell in value.__closure__ or ()], value.__defaults__
        return _value(held), _values(list(_code_names(value.__code__)), value.__globals__)
    owner = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    parts = str(owner).split(".")
    if parts[0] not in _KNOWN or set(parts) & set(_UNPREDICTABLE):
        raise _Opaque
    return owner, getattr(value, "__dict__", {}).get("shape")


def _code_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_names(constant)
