"""A unit's PTX, from the cache or from whichever compiler this machine has."""

import json
import os
import sys
from dataclasses import astuple, dataclass
from functools import cache as once
from pathlib import Path
from typing import Literal

from reducelab.compiler import cache
from reducelab.compiler.cpp.bundle import Bundle, bundle
from reducelab.compiler.probe import Parameter as Parameter
from reducelab.compiler.unit import Unit
from reducelab.compiler.wheels import find_wheels
from reducelab.errors import ReducelabError

Compiler = Literal["nvrtc", "clang"]


@dataclass(frozen=True)
class Ptx:
    text: str
    entry: str
    """The name of the kernel's `.entry`."""
    source: str
    """The main file, exactly as `.file` spells it."""
    parameters: tuple[Parameter, ...]


_recent: dict[str, Ptx] = {}
_MAX_RECENT = 64


def compile_ptx(unit: Unit) -> Ptx:
    """Raises CompileError if the compiler refuses the unit."""
    compiler = chosen_compiler()
    files = bundle(unit)
    if files.search_path:
        return _compile(unit, files, compiler)  # The key could not cover every header.
    key = cache_key(unit, files, compiler)
    if key not in _recent:
        if len(_recent) >= _MAX_RECENT:
            _recent.clear()
        if stored := cache.load(key):
            text, entry, source, parameters = json.loads(stored)
            _recent[key] = Ptx(text, entry, source, tuple(Parameter(*p) for p in parameters))
        else:
            _recent[key] = _compile(unit, files, compiler)
            cache.store(key, json.dumps(astuple(_recent[key])).encode())
    return _recent[key]


def chosen_compiler() -> Compiler:
    default = "clang" if sys.platform == "darwin" else "nvrtc"
    name = os.environ.get("REDUCELAB_COMPILER", "").strip().lower() or default
    if name not in ("nvrtc", "clang"):
        raise ReducelabError(f"REDUCELAB_COMPILER is {name!r}; set it to nvrtc or clang")
    return "nvrtc" if name == "nvrtc" else "clang"


def cache_key(unit: Unit, files: Bundle, compiler: str) -> str:
    return cache.key_for(compiler, installation(), files, unit.kernel, unit.defines, unit.confined)


def _compile(unit: Unit, files: Bundle, compiler: Compiler) -> Ptx:
    from reducelab.compiler.build import build

    return Ptx(*build(unit, files, compiler))


def compiler_version() -> str:
    """Such as "NVRTC 13.0.88". Counters follow the compiler's output, so marks can too."""
    if chosen_compiler() == "nvrtc":
        return f"NVRTC {find_wheels().version}"
    from reducelab.compiler import clang

    return f"clang from zig {clang.version()}"


def installation() -> str:
    """Tells this compiler, its headers and this package's files from any others."""
    compiler = find_wheels().fingerprint if chosen_compiler() == "nvrtc" else compiler_version()
    return compiler + _own_files()


@once
def _own_files() -> str:
    here = Path(__file__).parent
    ours = sorted([*here.rglob("*.py"), *here.glob("include/**/*.h")])
    return cache.key_for([path.read_bytes() for path in ours])
