"""Keeps the NVRTC that reducelab installs from replacing the one that CuPy has been using.

CuPy and cuda-python find NVIDIA's libraries through cuda-pathfinder, which prefers CUDA 13's wheels
to CUDA 12's, and either to a toolkit. So installing ours would switch them, in programs that never
import reducelab. Python imports this file as it starts, and it does nothing until cuda-pathfinder
is imported.

PYTEST_DONT_REWRITE, or pytest warns that this was imported before it.
"""

import sys


class _Watcher:
    """An import hook that finds no module: it only sees cuda-pathfinder being imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "cuda.pathfinder._dynamic_libs" and _others_have_their_own_cuda():
            _hide_cuda_13_wheels()


def _others_have_their_own_cuda() -> bool:
    import os
    from pathlib import Path

    def installed(pattern: str) -> bool:
        return any(any(Path(folder).glob(pattern)) for folder in sys.path)

    if installed("cupy_cuda12x-*") or installed("cuda_bindings-12.*"):
        return True
    # We bring no cuBLAS. Where that wheel is present, CUDA 13's wheels are CuPy's own.
    if not installed("cupy*-info") or installed("nvidia_cublas-*"):
        return False
    toolkits = [os.environ.get(name) for name in ("CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")]
    return any(
        any(Path(toolkit).glob(pattern))
        for toolkit in filter(None, [*toolkits, "/usr/local/cuda"])
        for pattern in ("lib*/libnvrtc.so.*", "bin/**/nvrtc64_*.dll", "Library/bin/nvrtc64_*.dll")
    )


def _hide_cuda_13_wheels() -> None:
    from contextlib import suppress
    from importlib import import_module

    # cuda-pathfinder has no setting for this. If it moves the function, it must still import.
    with suppress(ImportError, KeyError):
        search = vars(import_module("cuda.pathfinder._utils.find_sub_dirs"))
        find = search["find_sub_dirs"]
        search["find_sub_dirs"] = lambda sites, parts: [] if "cu13" in parts else find(sites, parts)


sys.meta_path.insert(0, _Watcher())
