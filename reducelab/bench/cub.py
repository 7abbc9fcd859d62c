"""CUB: cub.cu is built by nvcc and loaded with ctypes."""

import ctypes
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from reducelab.bench.jobs import DOT, Job
from reducelab.bench.library import Calls, DeviceArray, Library
from reducelab.compiler import cache
from reducelab.errors import ReducelabError

if TYPE_CHECKING:
    from reducelab.devices.gpu import GpuDevice

SOURCE = Path(__file__).with_suffix(".cu")
FILE_NAME = "cub.dll" if sys.platform == "win32" else "cub.so"
FUNCTIONS = {"sum": "sum", "sum,min,max,var": "fused", "argmax": "argmax", "dot": "dot"}
FEW_ROWS = 16


class Cub(Library):
    name = "CUB"

    def __init__(self, device: "GpuDevice", closing: ExitStack) -> None:
        super().__init__(device, closing)
        self._code = load(device.card.arch)
        number = self._code.version()
        self.version = f"{number // 100_000}.{number // 100 % 1000}.{number % 100}"

    def prepare(self, job: Job, x: DeviceArray, closing: ExitStack) -> Calls | None:
        """Its device layer has no softmax and no layer norm."""
        name = FUNCTIONS.get(job.workload.op)
        return self._calls(name, job, x, closing) if name else None

    def best_forms(self, job: Job, x: DeviceArray, closing: ExitStack) -> dict[str, Calls]:
        forms: dict[str, Calls] = {}
        if job.workload.formula:
            wide = job.workload == DOT and job.n % 4 == 0
            return {"float4": self._calls("dot_by_fours", job, x, closing)} if wide else {}
        if job.workload.name == "fused":
            calls = self._calls("fused_in_one_pass", job, x, closing)

            def whole() -> list[Any]:
                total, least, most, squares = calls.whole()
                return [total, least, most, squares / job.n - (total / job.n) ** 2]

            forms["one struct"] = Calls(calls.queue, whole)
        if job.axis and hasattr(self._code, "sum_fixed_length"):
            forms["fixed length"] = self._calls("sum_fixed_length", job, x, closing)
        if job.axis and job.shape[0] <= FEW_ROWS:
            forms["row by row"] = self._calls("sum_row_by_row", job, x, closing)
        return forms

    def _calls(self, name: str, job: Job, x: DeviceArray, closing: ExitStack) -> Calls:
        device, op = self.device, job.workload.op
        rows, roots = job.n // job.shape[-1], len(op.split(","))
        out = device.allocate(4 * max(rows * roots, 2), "out")
        closing.callback(device.free, out)
        function, nbytes = getattr(self._code, name), ctypes.c_size_t()
        pointers = ctypes.byref(nbytes), ctypes.c_void_p(x.address), ctypes.c_void_p(out.address)

        def call(scratch: ctypes.c_void_p | None) -> None:
            if status := function(scratch, *pointers, rows, job.shape[-1]):
                raise ReducelabError(self._code.describe(status).decode())

        call(None)
        scratch = device.allocate(nbytes.value, "scratch")
        closing.callback(device.free, scratch)
        address = ctypes.c_void_p(scratch.address)

        def whole() -> list[Any]:
            call(address)
            words = device.download(out, np.int32 if op == "argmax" else np.float32)
            return list(words[: rows * roots].reshape(roots, rows))

        return Calls(lambda: call(address), whole)


def load(arch: str, source: Path = SOURCE, defines: Sequence[str] = ()) -> ctypes.CDLL:
    """Building takes tens of seconds, so the result is kept with the compiled kernels."""
    nvcc = _nvcc("--version")
    release, options = _newest_headers(nvcc)
    key = cache.key_for(source.read_text("utf-8"), arch, nvcc, release, *defines)
    # Windows cannot delete a library that is loaded.
    with TemporaryDirectory(prefix="reducelab-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, FILE_NAME)
        if built := cache.load(key):
            path.write_bytes(built)
        else:
            options += [] if sys.platform == "win32" else ["-Xcompiler=-fPIC"]
            options += [f"-D{define}" for define in defines]
            target = f"-gencode=arch={arch.replace('sm', 'compute')},code={arch}"
            _nvcc("-std=c++17", "-O3", "-shared", target, *options, str(source), "-o", str(path))
            cache.store(key, path.read_bytes())
        code = ctypes.CDLL(str(path))
    code.describe.restype = ctypes.c_char_p
    return code


def _newest_headers(nvcc: str) -> tuple[list[int], list[str]]:
    """A peer deserves its latest code: the CUDA release that CUB is taken from, and its options."""
    toolkit = [int(part) for part in re.findall(r"release (\d+)\.(\d+)", nvcc)[0]]
    for wheel in metadata.distributions(name="nvidia-cuda-cccl"):
        release = [int(part) for part in wheel.version.split(".")[:2]]
        # CUB works with its own major release of the toolkit, and the one before.
        if release > toolkit and release[0] <= toolkit[0] + 1:
            header = next(each for each in wheel.files or () if each.match("cub/version.cuh"))
            return release, [f"-I{Path(header.locate()).parents[1]}"]
    return toolkit, []


def _nvcc(*arguments: str) -> str:
    done = subprocess.run(["nvcc", *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        lines = (done.stderr + done.stdout).splitlines()
        raise ReducelabError(f"nvcc failed: {next((s for s in lines if 'error' in s), lines[:1])}")
    return done.stdout
