"""Compiles a bundle to PTX with NVRTC, NVIDIA's compiler as a library."""

import re
from collections import Counter
from functools import cache
from typing import Any

from reducelab.compiler import library, probe
from reducelab.compiler.cpp.bundle import Bundle
from reducelab.compiler.output import Output
from reducelab.errors import ReducelabError


def compile_bundle(bundle: Bundle, kernel: str, architecture: int) -> Output:
    nvrtc = _load()
    preamble = ["#include <reducelab/prelude.h>", "#include <reducelab/probe.h>", *bundle.preamble]
    headers = {**library.stand_ins(), **bundle.headers, "reducelab/first.h": "\n".join(preamble)}
    options = [
        f"--gpu-architecture=compute_{architecture}",
        "--std=c++17",
        "--generate-line-info",
        "--device-as-default-execution-space",
        "--disable-warnings",
        "--pre-include=reducelab/first.h",
        *(f"--include-path={folder}" for folder in dict.fromkeys(bundle.search_path)),
    ]
    if bundle.search_path or not bundle.included_at.keys() <= headers.keys() - {library.CUB}:
        options += [f"--include-path={folder}" for folder in _header_folders()]
    _, program = nvrtc.nvrtcCreateProgram(
        (bundle.text + probe.signature_probe(kernel)).encode(),
        f"/{bundle.name}".encode(),  # A relative name would put the working folder in the PTX.
        len(headers),
        [text.encode() + b"\n" for text in headers.values()],
        [name.encode() for name in headers],
    )
    try:
        name = kernel.encode()
        nvrtc.nvrtcAddNameExpression(program, name)
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
        log = _fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog)
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            return Output(b"", "", log or status.name)
        _, entry = nvrtc.nvrtcGetLoweredName(program, name)
        ptx = _fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX)
        return Output(_without_unused_globals(ptx).encode(), entry.decode(), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def version() -> str:
    _, major, minor = _load().nvrtcVersion()
    return f"{major}.{minor}"


@cache
def _load() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # The library itself is loaded by the first call.
    except (ImportError, RuntimeError) as error:
        raise ReducelabError(
            "NVRTC cannot be loaded; reinstall reducelab, or run `pip install ziglang` and set "
            "REDUCELAB_COMPILER=clang"
        ) from error
    return nvrtc


@cache
def _header_folders() -> list[str]:
    from cuda.pathfinder import find_nvidia_header_directory

    return [folder for name in ("cccl", "cudart") if (folder := find_nvidia_header_directory(name))]


def _without_unused_globals(ptx: str) -> str:
    """NVRTC emits a variable for every constant in every header, though it folds their uses."""
    mentions = Counter(re.findall(r"[\w$]+", ptx))
    mentions[probe.SIGNATURE] += 1
    variable = re.compile(r"^\.global \.align \d+ \.\w+ ([\w$]+).*;\n", re.MULTILINE)
    return variable.sub(lambda line: line[0] if mentions[line[1]] > 1 else "", ptx)


def _fetch(program: Any, get_size: Any, get_text: Any) -> str:
    _, size = get_size(program)
    buffer = bytearray(size)
    get_text(program, buffer)
    return buffer.rstrip(b"\0").decode(errors="replace")
