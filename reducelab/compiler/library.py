"""The headers that are not the user's own: what each `#include` of one turns into."""

import re
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent / "include"
CUB = "reducelab/cub.h"
CUB_OPERATORS = "reducelab/cub_operators.h"
STD = "reducelab/std.h"

# The second row is for the host, but brings in the first, and programs rely on that.
_LEAD_TO_STD = {
    *("limits", "algorithm", "type_traits", "utility", "functional", "cmath", "cstdint"),
    *("bits/stdc++.h", "chrono", "iostream", "numeric", "random", "string", "vector"),
}

# Headers that serve only the host, or whose device part include/prelude.h already gives.
_NOT_NEEDED = re.compile(
    r"""(assert|ctype|errno|fenv|float|limits|locale|malloc|math|memory|signal|stdarg|stdbool
        |stddef|stdint|inttypes|stdio|stdlib|string|strings|time|unistd|getopt|fcntl|omp|mpi
        |pthread|[wW]indows|conio|io|tchar|stdafx|cuda|cuda_runtime|cuda_runtime_api
        |cuda_profiler_api|cuda_occupancy
        |device_launch_parameters|device_functions|device_atomic_functions|vector_types
        |driver_types|builtin_types|sm_\d+_\w+|cublas|cublas_v2|curand|nvToolsExt|nvml
        |curand_kernel|cusparse|cufft|cudnn|nccl|cblas|err|libgen|sysexits|\w*intrin
        |helper_(cuda|functions|timer|string)|cutil|cutil_inline)\.h
    | c(assert|ctype|errno|fenv|float|inttypes|limits|locale|signal|string|time)
    | cstd(arg|def|io|lib)
    | any|array|atomic|bit|bitset|complex|condition_variable|deque|exception|execution
    | filesystem|format|fstream|future|initializer_list|iomanip|ios|istream|iterator|list
    | locale|map|memory|mutex|new|optional|ostream|queue|ranges|ratio|regex|set|span
    | sstream|stack|stdexcept|string_view|thread|tuple|typeinfo|unordered_map|unordered_set
    | valarray|variant|charconv|concepts|numbers|source_location|system_error
    | (sys|thrust|torch|ATen|c10|pybind11|nvtx3|gtest|benchmark|boost|fmt|opencv2|cub/device)
        /[\w/.]+""",
    re.VERBOSE,
)
_CUDA = re.compile(
    r"""(cuda_(fp16|bf16|fp[468]|pipeline\w*|awbarrier\w*)|cooperative_groups|math_constants|cuComplex|mma)\.h
    | (cooperative_groups|cub|cuda|nv)(/\w+)+(\.h|\.cuh)?""",
    re.VERBOSE | re.ASCII,
)
LARGE_HOST_LIBRARY = re.compile(r"cublas|cudnn|cusparse|nccl|torch/|ATen/|c10/")
BROUGHT_IN = {
    "cuda_fp16.h": r"\b(__half\w*|half2\b|half\s*\*\s*(__restrict|\w+\s*[,)]))",
    "cuda_bf16.h": r"nv_bfloat16",
}
"""Headers that such a library includes, each with what shows that a file uses it."""

# Headers that are left out, though they have a part for kernels, and the names of that part.
_DEVICE_NAMES = {
    r"curand_kernel\.h": r"curand\w*",
    r"thrust/.*": r"thrust::\w+",
    r"(torch|ATen|c10)/.*": r"(torch|at|c10)::\w+|C10_\w+|CUDA_KERNEL_\w+|gpuAtomic\w+",
    r"(helper_\w+|cutil\w*|sys/param)\.h": r"MIN|MAX",
    r"array|bit|complex|numbers|optional|span|tuple": (
        r"std::(array|bit_\w+|complex|numbers|optional|span|\w*tuple|get|tie)"
    ),
}


def has_device_name(header: str, code: str) -> bool:
    """Whether `code` uses what this header, which was left out, would have given a kernel."""
    return any(
        re.fullmatch(headers, header) and re.search(rf"\b({names})\b", code)
        for headers, names in _DEVICE_NAMES.items()
    )


def replacement(name: str) -> str | None:
    """The header to include in place of `name`: empty if none is needed, None if it is unknown."""
    if name in _LEAD_TO_STD:
        return STD
    if _NOT_NEEDED.fullmatch(name):
        return ""
    if name == "cub/cub.cuh":
        return CUB
    return name if _CUDA.fullmatch(name) else None


@cache
def stand_ins() -> dict[str, str]:
    """Our own headers, by the names that include them."""
    return {f"reducelab/{path.name}": path.read_text("utf-8") for path in FOLDER.glob("*.h")}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() + b"\n")
