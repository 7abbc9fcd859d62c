"""Marks, for the simulator, two things in the source that the optimiser would erase.

The places are guessed from the text. A wrong guess does not compile, and the file is then compiled
as it was written. Every line keeps its number, and code for a card is never marked.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reducelab.compiler.cpp.bundle import Bundle
from reducelab.compiler.cpp.host_code import find_global_words
from reducelab.compiler.cpp.syntax import (
    MACRO,
    SPACES,
    bare_code,
    function_bodies,
    leading_to,
    words,
)

_NUMBER = rb"(?:(?:unsigned|signed|long|short|char|int|float|double)\s+)++"
_NO_TYPE = rb"return|else|do|goto|delete|throw|const|static|extern|volatile|register|__\w+__"
_NAMED = rb"(?!(?:%s)\b)(?:typename\s+)?(?:\w++(?:<[\w\s:,]*+>)?::)*+\w++\s++" % _NO_TYPE
_DECLARATION = re.compile(
    rb"(?<=[;{}])\s*+(%s|%s)(?=\w++\s*[,;=\[{])((?:[^;{}]++|\{[^;{}]*+\}){0,99}+);"
    % (_NUMBER, _NAMED)
)
_BRACKETED = re.compile(rb"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}")
_MAY_HOLD_COMMAS = re.compile(rb"<.*>|\?[^:]*:", re.DOTALL)
_LOCAL_CLASS = re.compile(rb"\b(?:struct|class|union)\b[^;=]{0,200}\{")
_EMPTY_RETURN = re.compile(rb"\breturn\s*;")
_LAMBDA = re.compile(rb"=\s*\[[^\[\]]*\]\s*[({]")
_EITHER_WAIT = rb"\b(?:sync|reduce|Reduce|Sum)\s*\(|\basm\b"  # a group's, CUB's or PTX's own
_WAITS = {
    b".block": re.compile(rb"__syncthreads|" + _EITHER_WAIT),
    b".warp": re.compile(rb"__syncwarp|_sync\b|shfl|" + _EITHER_WAIT),
}

# Only a local can be captured, not a static or shared variable; and only a type fits the <>.
_UNSET = b" (void)[&%(name)s] {}; ::reducelab_probe::unset<%(type)s>(%(name)s);"

Helper = tuple[list[bytes], bytes]
"""The names that a macro, function or lambda may go by, and its body."""


def marked(files: Bundle) -> Bundle:
    texts = [files.text, *files.headers.values()]
    global_words = find_global_words(texts)
    helpers = list(_helpers(texts, global_words))
    scopes = b"".join(scope for scope, wait in _WAITS.items() if not _returns_past(wait, helpers))
    texts = [_expose_unset_variables(_mark_closing_braces(t, global_words, scopes)) for t in texts]
    return replace(files, text=texts[0], headers=dict(zip(files.headers, texts[1:], strict=True)))


def _expose_unset_variables(text: str) -> str:
    """`text` with a call after each declaration of a local that has no initial value.

    Given `int sum;` and then `sum += x`, a compiler may pick any value for `sum`, or drop the code
    that uses it. The call starts a number as a register that nothing writes, which the simulator
    can follow, and disappears if the variable is always assigned before it is read.
    """
    original = text.encode()
    code = bare_code(original)
    pieces, done = [], 0
    for start, end in function_bodies(original):
        for found in _DECLARATION.finditer(_without_classes(code[start - 1 : end])):
            kind, after = b" ".join(found[1].split()), start - 1 + found.end()
            pieces.append(original[done:after])
            pieces += [_UNSET % {b"name": name, b"type": kind} for name in _bare_names(found[2])]
            done = after
    return b"".join([*pieces, original[done:]]).decode()


def _without_classes(body: bytes) -> bytes:
    """A local class's fields look just like variables, so its inside is blanked."""
    code, end = bytearray(body), 0
    while found := _LOCAL_CLASS.search(body, end):
        end, depth = found.end(), 1
        while depth and end < len(body):
            depth += (body[end] == ord("{")) - (body[end] == ord("}"))
            end += 1
        code[found.end() : end - 1] = body[found.end() : end - 1].translate(SPACES)
    return bytes(code)


def _bare_names(declarators: bytes) -> list[bytes]:
    """`a` and `c` in `a, b = f(x, y), c`."""
    nested = 1
    while nested:
        declarators, nested = _BRACKETED.subn(b"#", declarators)
    parts = _MAY_HOLD_COMMAS.sub(b"#", declarators).split(b",")
    return [name for part in parts if re.fullmatch(rb"\w+", name := part.strip())]


def _mark_closing_braces(text: str, global_words: frozenset[bytes], scopes: bytes) -> str:
    """`text` with a comment for the PTX at the end of each kernel.

    It tells a thread that steps round a wait in one of `scopes`, which is a fault, from one that
    returns.
    """
    original = text.encode()
    ends = [end for head, _, end in _functions(original) if words(head) & global_words]
    pieces = [original[start:end] for start, end in itertools.pairwise([0, *ends, len(original)])]
    return (b'asm volatile("// closing brace%s;");' % scopes).join(pieces).decode()


def _helpers(texts: Sequence[str], global_words: frozenset[bytes]) -> Iterator[Helper]:
    for text in texts:
        yield from (([name], body) for name, body in MACRO.findall(text.encode()))
        for head, body, _ in _functions(text.encode()):
            if words(head).isdisjoint(global_words):
                yield re.findall(rb"(\w+)\s*\(", head), body
            elif found := _LAMBDA.search(body):
                yield [], body[found.end() :]


def _returns_past(wait: re.Pattern[bytes], helpers: Sequence[Helper]) -> bool:
    """A helper's `return` may stand for the kernel's own, and yet it leads to the closing brace."""
    waiting = leading_to(
        (name for names, body in helpers if wait.search(body) for name in names),
        ((name, words(body)) for names, body in helpers for name in names),
    )
    returning = (body for _, body in helpers if _EMPTY_RETURN.search(body))
    return any(wait.search(body) or words(body) & waiting for body in returning)


def _functions(original: bytes) -> Iterator[tuple[bytes, bytes, int]]:
    """Each function's head and body, and where its closing brace is."""
    code, previous = bare_code(original), 0
    for start, end in function_bodies(original):
        yield code[previous:start].rpartition(b";")[2], code[start:end], end
        previous = end
