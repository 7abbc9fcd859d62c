"""One compilation, with the retries that people's files need."""

import re
from collections.abc import Callable
from dataclasses import replace

from reducelab.compiler import probe
from reducelab.compiler.cpp import confine, host_code
from reducelab.compiler.cpp.bundle import Bundle
from reducelab.compiler.cpp.markers import marked
from reducelab.compiler.diagnostics import compile_errors
from reducelab.compiler.output import Output
from reducelab.compiler.unit import Unit
from reducelab.errors import CompileError
from reducelab.findings import Finding

# The oldest architecture that compiles, and not the card's, so that every machine gets one PTX.
ARCHITECTURES = (75, 80, 90)
_NEEDS_NEWER = re.compile(r"__reduce_\w+_sync|atomicAdd|_nan\b|_relu|bfloat16|cluster|sm_[89]\d")


def build(
    unit: Unit, files: Bundle, compiler: str
) -> tuple[str, str, str, tuple[probe.Parameter, ...]]:
    """The fields of a `Ptx`."""
    if compiler == "clang":
        from reducelab.compiler.clang import compile_bundle
    else:
        from reducelab.compiler.nvrtc import compile_bundle

    def on_oldest_architecture(files: Bundle) -> Output:
        for architecture in ARCHITECTURES:
            output = compile_bundle(files, unit.kernel, architecture)
            if output.code or not _NEEDS_NEWER.search(output.log):
                break
        # Before 8.0 these copies are ordinary ones, and a missing wait could not be seen.
        texts = [files.text, *files.headers.values()]
        if output.code and architecture < 80 and any("memcpy_async" in text for text in texts):
            newer = compile_bundle(files, unit.kernel, 80)
            if newer.code and b"mbarrier" not in newer.code:  # which the simulator does not run
                return newer
        return output

    try:
        output = compile_device_code(unit, files, lambda each: on_oldest_architecture(marked(each)))
    except CompileError:  # The fault may be a marker's, and the user must never see those.
        output = compile_device_code(unit, files, on_oldest_architecture)
    text, parameters = probe.take_signature(output.code.decode())
    if not re.search(rf"\.entry {re.escape(output.entry)}\b", text):
        raise _refusal(f"{unit.kernel} is not a kernel; mark it __global__ and give it a body")
    if unit.confined and confine.names_a_file(text):
        raise _refusal(confine.MESSAGE, confine.FIX)
    names = re.findall(r'^\s*\.file\s+\d+\s+"([^"]*)"', text, re.MULTILINE)
    source = min((name for name in names if name.endswith(files.name)), key=len, default=files.name)
    return text, output.entry, source, parameters


def compile_device_code(unit: Unit, files: Bundle, compiler: Callable[[Bundle], Output]) -> Output:
    files = _with_device_code_only(unit, files)
    output = compiler(files)
    if not output.code and (lean := _without_unused(unit, files)) != files:
        output = compiler(lean)
    if not output.code:
        raise CompileError(compile_errors(output.log, files, unit.kernel))
    return output


def _with_device_code_only(unit: Unit, files: Bundle) -> Bundle:
    """The bundle with its macros defined, and its headers' host code blanked."""
    defines = [f"#define {name} {value}" for name, value in unit.defines]
    words = host_code.find_device_words([*defines, files.text, *files.headers.values()])
    headers = {name: host_code.blank_host_code(text, words) for name, text in files.headers.items()}
    # The macros come last, or a short name such as T would rewrite the prelude's templates.
    return replace(files, headers=headers, preamble=[*files.preamble, *defines])


def _without_unused(unit: Unit, files: Bundle) -> Bundle:
    """A last resort, since a name that is pasted together from tokens looks unused."""
    texts = [files.text, *files.headers.values()]
    text, *headers = host_code.blank_unused(texts, unit.kernel, " ".join(files.preamble))
    return replace(files, text=text, headers=dict(zip(files.headers, headers, strict=True)))


def _refusal(message: str, fix: str = "") -> CompileError:
    return CompileError([Finding("compile-error", (), message, fix=fix)])
