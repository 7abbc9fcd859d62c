"""A small C preprocessor, for reading kernels and launches. Every line keeps its number.

The compiler still does its own preprocessing. This one has only the user's files, so it leaves
alone whatever it does not know.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from reducelab.compiler.cpp.bundle import Bundle
from reducelab.compiler.cpp.expressions import Expressions
from reducelab.compiler.cpp.syntax import DIRECTIVE, SPACES, without_comments
from reducelab.compiler.terms import Evaluator

_BUILT_IN = {
    "__CUDACC__": "1",
    "__CUDA_ARCH__": "750",
    "__CUDACC_VER_MAJOR__": "13",
    "__cplusplus": "201703",
}
# Past these, macros stay as they are, so that one that doubles itself again and again ends.
_MOST_BYTES, _MOST_DEPTH = 2**22, 64
_LITERAL = rb""""(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])'"""
_WORD = re.compile(_LITERAL + rb"|\w+")
_PUNCTUATION = re.compile(_LITERAL + rb"|[(),]")
_OPENING = re.compile(rb"\s*\(")
_DEFINITION = re.compile(rb"(\w+)(?:\(([^)]*)\))?(.*)", re.DOTALL)
_PARAMETER = re.compile(_LITERAL + rb"|(##\s*|#\s*)?(\w+)(?=(\s*##)?)")
_CONSTANT = re.compile(rb"[\d.][\w.']*|\((?:[^(){};]|\((?:[^(){};]|\([^(){};]*\))*\))*\)")


class _Macro(NamedTuple):
    parameters: list[bytes] | None
    body: bytes


class Expansion(NamedTuple):
    start: int
    end: int
    text: bytes


class Preprocessed:
    def __init__(
        self, files: Bundle, defines: Iterable[tuple[str, str]], *, keep_constants: bool = False
    ) -> None:
        self.texts: dict[str, str] = {}
        """Each file that is reached, with no directive, comment or code that `#if` leaves out."""
        self.expansions: dict[str, list[Expansion]] = {}
        """Each use of a macro, by file, with its place in the original."""
        self.constants: dict[str, str] = {}
        """With `keep_constants`, the numbers that were left under their names."""
        self._files, self._keep = files, keep_constants
        self._macros: dict[bytes, _Macro] = {}
        self._room = _MOST_BYTES
        for name, value in [*_BUILT_IN.items(), *defines]:
            self._define(f"{name} {value}".encode())
        self._read(files.name, files.text)

    def _read(self, name: str, text: str) -> None:
        code, pieces, done = without_comments(text.encode()), [], 0
        expansions = self.expansions[name] = []
        branches: list[tuple[bool, bool]] = []  # whether each is on, and whether one has been
        for directive in [*DIRECTIVE.finditer(code), None]:
            chunk = code[done : directive.start() if directive else None]
            found: list[Expansion] = []
            on = all(on for on, _ in branches)
            pieces.append(self._expand(chunk, self._keep, found=found) if on else _blank(chunk))
            expansions += [Expansion(done + start, done + end, new) for start, end, new in found]
            if directive:
                rest = code[directive.end(1) : directive.end()].replace(b"\\\n", b" ").strip()
                self._obey(directive[1], rest, branches)
                pieces.append(_blank(directive[0]))
                done = directive.end()
        self.texts[name] = b"".join(pieces).decode()

    def _obey(self, word: bytes, rest: bytes, branches: list[tuple[bool, bool]]) -> None:
        if word.startswith(b"if"):
            on = self._holds(word, rest)
            branches.append((on, on))
        elif word.startswith(b"el") and branches:
            on = not branches[-1][1] and (word == b"else" or self._holds(word, rest))
            branches[-1] = (on, on or branches[-1][1])
        elif word == b"endif":
            del branches[-1:]
        elif not all(on for on, _ in branches):
            return
        elif word == b"define":
            self._define(rest)
        elif word == b"undef":
            self._macros.pop(rest, None)
        elif word == b"include":
            header = rest[1:-1].decode()
            if header in self._files.headers and header not in self.expansions:
                self._read(header, self._files.headers[header])

    def _define(self, text: bytes) -> None:
        if found := _DEFINITION.match(text):
            names = None if found[2] is None else re.findall(rb"\w*\s*\.\.\.|\w+", found[2])
            self._macros[found[1]] = _Macro(names, found[3].strip())

    def _holds(self, word: bytes, condition: bytes) -> bool:
        if word.endswith(b"def"):
            return (condition in self._macros) != word.endswith(b"ndef")
        condition = re.sub(
            rb"\bdefined\b\s*(\()?\s*(\w+)(?(1)\s*\))",
            lambda found: b"%d" % (found[2] in self._macros),
            condition,
        )
        condition = self._expand(condition, keep=False)
        condition = re.sub(rb"\b(?!true\b)[A-Za-z_]\w*(?:\s*\([^()]*\))?", b"0", condition)
        return bool(Evaluator().number(Expressions().read(condition.decode())))

    def _expand(
        self,
        code: bytes,
        keep: bool,
        inside: frozenset[bytes] = frozenset(),
        found: list[Expansion] | None = None,
        depth: int = 0,
    ) -> bytes:
        pieces, done = [], 0
        for word in _WORD.finditer(code) if depth < _MOST_DEPTH else ():
            name, end = word[0], word.end()
            macro = self._macros.get(name)
            if macro is None or word.start() < done or name in inside or self._room < 0:
                continue
            body = macro.body
            if macro.parameters is not None:
                arguments, end = _arguments(code, end)
                if not arguments:
                    continue
                expanded = [self._expand(a, keep, inside, depth=depth + 1) for a in arguments]
                body = _substituted(macro, arguments, expanded)
            self._room -= len(body) + 16
            new = self._expand(body, keep, inside | {name}, depth=depth + 1)
            constant = keep and macro.parameters is None and _CONSTANT.fullmatch(new.strip())
            if constant and self.constants.setdefault(name.decode(), new.decode()) == new.decode():
                continue
            new += b"\n" * code.count(b"\n", word.start(), end)
            pieces += [code[done : word.start()], new]
            if found is not None:
                found.append(Expansion(word.start(), end, new))
            done = end
        return b"".join([*pieces, code[done:]])


def _arguments(code: bytes, start: int) -> tuple[list[bytes], int]:
    """The arguments in the brackets at `start`, if there are any, and where they end."""
    arguments, depth = [], 0
    if opening := _OPENING.match(code, start):
        start = opening.end()
        for mark in _PUNCTUATION.finditer(code, start):
            if depth == 0 and mark[0] in (b",", b")"):
                arguments.append(code[start : mark.start()].replace(b"\n", b" ").strip())
                start = mark.end()
            depth += (mark[0] == b"(") - (mark[0] == b")")
            if depth < 0:
                return arguments, start
    return [], start


def _substituted(macro: _Macro, arguments: list[bytes], expanded: list[bytes]) -> bytes:
    values: dict[bytes, tuple[bytes, bytes]] = {}
    for index, name in enumerate(macro.parameters or []):
        taken = slice(index, None if name.endswith(b"...") else index + 1)
        name = name.strip(b". ") or b"__VA_ARGS__"
        values[name] = b", ".join(arguments[taken]), b", ".join(expanded[taken])

    def value(word: re.Match[bytes]) -> bytes:
        if word[2] not in values:
            return word[0]
        written, expanded = values[word[2]]
        sign = (word[1] or b"").strip()
        if sign == b"#":
            return b'"%s"' % re.sub(rb'["\\]', rb"\\\g<0>", written)
        return sign + (written if sign or word[3] else expanded)

    return re.sub(rb",\s*##\s*(?=\))|\s*##\s*", b"", _PARAMETER.sub(value, macro.body))


def _blank(code: bytes) -> bytes:
    return code.translate(SPACES)
