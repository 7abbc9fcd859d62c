"""Turns a compiler's log into findings at the user's own lines."""

import re
from pathlib import PurePosixPath

from reducelab.compiler import probe
from reducelab.compiler.cpp import confine, syntax
from reducelab.compiler.cpp.bundle import Bundle
from reducelab.findings import Finding

MAX_FINDINGS = 10

# NVRTC and nvcc write `file(line): error: text`, and clang `file:line:column: error: text`.
_ERROR = re.compile(
    r"^(?:(\S.*?)(?:\((\d+)\)|:(\d+):\d+): )?(?:catastrophic |fatal )?error(?: #[\w-]+)?: (.*)",
    re.MULTILINE,
)
_FIXES = {
    r"[\"']__(shfl(_up|_down|_xor)?|ballot|any|all)[\"']": (
        "Since Volta, a warp function names the lanes that take part: add _sync and a mask, as "
        "in __shfl_down_sync(0xffffffff, value, offset)."
    ),
    r"is undefined|undeclared identifier": (
        "Check the spelling and the includes. A function that a kernel calls must be marked "
        "__device__, and a global that it reads must be const, __device__ or __constant__."
    ),
    r"open source file|file not found": (
        "Put the header beside this file. If only the host code needs it, remove the line."
    ),
}


def compile_errors(log: str, bundle: Bundle, kernel: str) -> list[Finding]:
    errors = list(_ERROR.finditer(log))
    ends = [error.start() for error in errors[1:]] + [len(log)]
    findings = [
        _finding(error, log[error.end() : end], bundle, kernel)
        for error, end in zip(errors[: 5 * MAX_FINDINGS], ends, strict=False)
    ]
    # An error with no line, such as the probe's, follows from any that has one.
    placed = [f for f in findings if f.lines and "reducelab/stop-here" not in f.message]
    if line := syntax.unclosed_brace(bundle.text):
        message = "this { is never closed: a } is missing somewhere below it"
        earlier = [finding for finding in placed if finding.lines[0] < line]
        placed = [*earlier, Finding("compile-error", (line,), message)]
    last_words = " ".join(log.split())[-300:]
    return (
        list(dict.fromkeys(placed))[:MAX_FINDINGS]
        or findings[:1]
        or [Finding("compile-error", (), f"the compiler failed: {last_words}")]
    )


def _finding(error: re.Match[str], notes: str, bundle: Bundle, kernel: str) -> Finding:
    file = (error[1] or "").replace("\\", "/").lstrip("./")
    line = int(error[2] or error[3] or 0)
    message = error[4].strip()
    fix = next((fix for pattern, fix in _FIXES.items() if re.search(pattern, message)), "")
    if confine.REFUSED in message + "".join(notes.split("\n")[:2]):
        message, fix = confine.MESSAGE, confine.FIX
    if file == bundle.name:
        return Finding("compile-error", (line,), message, fix=fix)
    if not file:
        return Finding("compile-error", (), message)
    if file.endswith((probe.FILE, "__nv_name_map", "reducelab/probe.h")):
        fix = (
            "Check the kernel's name and template arguments. It must not be overloaded. If a macro "
            "defines it, name it with `// reducelab: kernel=NAME`."
        )
        return Finding("compile-error", (), f"cannot use the kernel {kernel}: {message}", fix=fix)
    message = f"in {PurePosixPath(file).name}, line {line}: {message}"
    return Finding("compile-error", _leading_line(file, notes, bundle), message, fix=fix)


def _leading_line(header: str, notes: str, bundle: Bundle) -> tuple[int, ...]:
    """The main file's line that instantiates or includes what went wrong in a header."""
    name = re.escape(bundle.name)
    if use := re.search(rf"at line (\d+) of /?{name}|^{name}:(\d+):\d+: note: in ", notes, re.M):
        return (int(use[1] or use[2]),)
    if header in bundle.included_at:
        return (bundle.included_at[header],)
    libraries = [line for name, line in bundle.included_at.items() if name not in bundle.headers]
    return tuple(libraries[-1:])
