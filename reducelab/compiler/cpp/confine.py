"""Keeps untrusted source from making the compiler open a file of its choosing.

No macro can produce a directive's name, so a directive that opens a file must spell that name
out. The bundle resolves plain `#include` lines itself, and every other occurrence of such a name
is renamed here. That needs no agreement with the compiler on what is a comment or a string.

`__has_include` can be pasted together, and NVRTC does not let it be undefined. But its first piece
must be one of its prefixes, so those are renamed too.

Library headers are read before the user's first line, since some include whatever a macro names.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

REFUSED = "reducelab_refused"
REFUSAL = f"#error {REFUSED}"
MESSAGE = "a submission may include only files in its own folder and CUDA's headers"
FIX = 'Write `#include "name.h"` plainly, on a line of its own, and put that file beside this one.'

# The macros of libcu++ that can spell `__has_include`.
LAST_OF_PREAMBLE = ["#undef _CCCL_HAS_INCLUDE", "#undef _CCCL_CHECK_BUILTIN"]

_WORD = re.compile(r"\w+", re.ASCII)
_OPENS_A_FILE = {"include", "include_next", "import", "embed"} | {
    probe[:length]
    for probe in ("__has_include_next", "__has_embed")
    for length in range(1, len(probe) + 1)
}
_RENAMES_THE_FILE = re.compile(r"^\s*(#|%:)\s*(line\b|\d).*")
# Other ways to spell a letter or a splice: universal character names, trigraphs, control codes.
_DISGUISE = re.compile(r"\\(?=[uUN])|(?<=\?)\?(?=[/=])|[\0-\x08\x0b-\x1f\x7f\ufeff]")


def logical_lines(text: str) -> list[str]:
    """The lines with their splices made, and blank ones added to keep the numbering."""
    lines: list[str] = []
    pieces: list[str] = []
    for line in [*_DISGUISE.sub(" ", text).split("\n"), ""]:
        spliced = line.rstrip().endswith("\\")
        pieces.append(line.rstrip()[:-1] if spliced else line)
        if not spliced:
            # A comment keeps a last backslash from starting a new splice.
            joined = "".join(pieces)
            lines += [joined + "//" * joined.rstrip().endswith("\\"), *[""] * (len(pieces) - 1)]
            pieces = []
    return lines


def disarm(line: str) -> str:
    line = _WORD.sub(lambda word: word[0] + f"_{REFUSED}" * (word[0] in _OPENS_A_FILE), line)
    return _RENAMES_THE_FILE.sub(REFUSAL, line)


def is_inside(path: Path, roots: Iterable[Path]) -> bool:
    """Whether `path` lies under a root both as it is spelt and where its links lead."""
    spelt = Path(os.path.normpath(path.absolute()))
    return any(
        any(spelt.is_relative_to(top) for top in (os.path.normpath(root.absolute()), real))
        and spelt.resolve().is_relative_to(real)
        and path.resolve() == spelt.resolve()
        for root in roots
        for real in [root.resolve()]
    )


def names_a_file(ptx: str) -> bool:
    """Whether inline assembly asks for a file. Neither compiler opens one, but a later tool may."""
    assembly = re.findall(r"// begin inline asm(.*?)// end inline asm", ptx, re.DOTALL)
    return any(re.search(r"\.(incbin|include|file)", lines) for lines in assembly)
