"""Compiles a unit for a real card, with the nvcc that PyCUDA was built with.

The card never gets PTX, because a driver refuses PTX from a toolkit that is newer than itself.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from reducelab.compiler import cache, library, probe
from reducelab.compiler.cpp.bundle import Bundle, bundle
from reducelab.compiler.cpp.macros import Preprocessed
from reducelab.compiler.device_code import compile_each, device_code_of
from reducelab.compiler.output import Output
from reducelab.compiler.ptx import cache_key
from reducelab.compiler.unit import Unit
from reducelab.errors import CompileError, ReducelabError

# nvcc has the real libraries, so each of our stand-ins gives way to them.
_REAL_HEADERS = {
    "reducelab/prelude.h": ["cassert", "cfloat", "climits", "cmath", "cstdint", "cstdio"],
    library.STD: ["algorithm", "functional", "limits", "type_traits", "utility"],
    library.CUB: ["cub/cub.cuh", library.CUB_OPERATORS],
}
# A toolkit refuses an option that is newer than itself, so each of these must be in CUDA 11.
_OPTIONS = ["-std=c++17", "-lineinfo", "-w", "--expt-relaxed-constexpr"]
_UNNAMED_NAMESPACE = re.compile(r"(\d\d)_GLOBAL__N_")
_KERNEL_SECTION = re.compile(rb"\.nv\.constant0\.([\w$]+)\0")


def compile_cubin(unit: Unit, arch: str) -> tuple[bytes, str]:
    """Machine code for an architecture such as "sm_86", and the kernel's symbol in it.

    The symbol can differ from `Ptx.entry`: `int64_t` is `long` to nvcc and `long long` to NVRTC.
    """
    if unit.confined:
        raise ReducelabError("untrusted code runs on the simulator only; use --device sim")
    files = bundle(unit)
    key = cache_key(unit, files, f"{arch} {_nvcc_version()}")
    stored = None if files.search_path else cache.load(key)
    if stored is None:
        files = device_code_of(unit, files, Preprocessed(files, unit.defines))
        output = compile_each(files, [unit.kernel], partial(_compile, arch=arch))[unit.kernel]
        if isinstance(output, CompileError):
            raise output
        stored = output.entries[unit.kernel].encode() + b"\n" + output.code
        cache.store(key, stored)
    entry, _, cubin = stored.partition(b"\n")
    return cubin, entry.decode()


def nvcc_input(files: Bundle, kernel: str, folder: Path) -> tuple[str, list[str]]:
    """The text and options that make nvcc emit the kernel. Its headers are written to `folder`."""
    real = {
        name: "\n".join(f"#include <{header}>" for header in headers)
        for name, headers in _REAL_HEADERS.items()
    }
    library.write_files(folder, library.stand_ins() | real | files.headers)
    lines = ["#include <reducelab/prelude.h>", *files.preamble, f'#line 1 "{files.name}"']
    text = "\n".join([*lines, files.text]) + probe.instance_probe(kernel)
    return text, [*_OPTIONS, *(f"-I{path.absolute()}" for path in [folder, *files.search_path])]


def _compile(files: Bundle, one_kernel: Sequence[str], arch: str) -> Output:
    from pycuda import compiler, driver

    (kernel,) = one_kernel
    with TemporaryDirectory(prefix="reducelab-") as folder:
        text, options = nvcc_input(files, kernel, Path(folder))
        # PyCUDA would save the text in the locale's encoding, which may lack a comment's letters.
        library.write_files(Path(folder), {"reducelab/unit.cu": text})
        text = "#include <reducelab/unit.cu>\n"
        # Our own cache knows every header, so PyCUDA's is turned off.
        nvcc = partial(
            compiler.compile, options=options, arch=arch, no_extern_c=True, cache_dir=False
        )
        try:
            cubin = nvcc(text)
            kernels = {name.decode() for name in _KERNEL_SECTION.findall(cubin)}
            if len(kernels) != 1:
                ptx = nvcc(text + probe.entry_probe([kernel]), target="ptx")
                wanted = _stable_part(probe.take_entries(ptx.decode(), [kernel])[1][kernel])
                kernels = {name for name in kernels if _stable_part(name) == wanted}
        except driver.CompileError as error:
            log = f"{error.stdout or ''}{error.stderr or ''}"
            return Output(b"", {}, log.replace(folder, ""))
    if not kernels:
        return Output(b"", {}, f"error: {kernel} is not a kernel; mark it __global__")
    return Output(cubin, {kernel: kernels.pop()}, "")


def _stable_part(symbol: str) -> str:
    """Each run of nvcc gives an unnamed namespace another name, which its length precedes."""
    while found := _UNNAMED_NAMESPACE.search(symbol):
        symbol = symbol[: found.start()] + symbol[found.end(1) + int(found[1]) :]
    return symbol


def _nvcc_version() -> str:
    from pycuda.compiler import get_nvcc_version

    try:
        return str(get_nvcc_version("nvcc"))
    except OSError:
        raise ReducelabError(
            "nvcc is not on PATH; add the CUDA toolkit's bin folder to it, or use --device sim"
        ) from None
