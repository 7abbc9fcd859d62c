"""What this machine has of the things that the simulator and a GPU need, and how to fix it."""

import ctypes
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from reducelab.compiler.ptx import compile_ptx, compiler_version
from reducelab.compiler.unit import Unit
from reducelab.devices import driver
from reducelab.devices.choose import choose_device
from reducelab.errors import ReducelabError

EMPTY_KERNEL = "__global__ void reduce() {}\n"
HEADERS = "#include <cuda_fp16.h>\n#include <cooperative_groups.h>\n#include <cuda/std/limits>\n"
TOOLKIT_BIN = Path("/usr/local/cuda/bin")
NVCC_SECONDS = 60

REINSTALL = 'Reinstall reducelab from its checkout: `pip install --force-reinstall "."`.'
REBUILD = "Build it again: `pip install --force-reinstall --no-cache-dir --no-deps pycuda`."
MISMATCH = "The driver's library and its kernel module differ, as after an update: reboot."
DRIVER_FIXES = {
    34: "That is the toolkit's stub of the driver: take its `stubs` folder off LD_LIBRARY_PATH.",
    100: "See that `nvidia-smi` lists a card and that CUDA_VISIBLE_DEVICES does not hide it. In "
    "Docker, pass `--gpus all`. On Colab, change the runtime type to a GPU.",
    803: MISMATCH,
    804: MISMATCH,
}
NVCC_FIXES = {
    "unsupported gpu architecture": "This toolkit is too old or too new for the card. Install one "
    "that knows {arch} (CUDA 13 dropped everything before sm_75), and put it first on PATH.",
    "unsupported gnu version": "gcc is newer than this toolkit allows. Install an older one and "
    'name it, as in `export NVCC_APPEND_FLAGS="-ccbin g++-12"`, or install a newer toolkit.',
    "cl.exe": "nvcc needs Visual Studio's C++ compiler: run from its x64 Native Tools prompt.",
    "": "Check that g++ is installed, and that its version is one that this toolkit supports.",
}


@dataclass(frozen=True)
class Observation:
    topic: str
    ok: bool
    found: str
    fix: str = ""


def diagnose() -> list[Observation]:
    """The first three are all that the simulator needs. The last says which device `auto` takes."""
    system = f"{platform.python_version()} on {platform.system()} {platform.machine()}"
    found = [Observation("Python", True, system), _compiler(), _headers()]
    if sys.platform == "darwin":
        found.append(Observation("driver", False, "macOS has no CUDA"))
    else:
        loaded = _driver()
        card, arch = _card() if loaded.ok else (Observation("card", False, "needs the driver"), "")
        found += [loaded, card, _pycuda(loaded.ok), _nvcc(arch)]
    device = choose_device("auto")
    name = device.card.name if device.kind == "gpu" else "the simulator"
    return [*found, Observation("device", True, f"kernels will run on {name}, as {device.why}")]


def _compiler() -> Observation:
    try:
        compile_ptx(Unit(EMPTY_KERNEL, Path("empty.cu")))
        return Observation("compiler", True, compiler_version())
    except ReducelabError as error:
        return Observation("compiler", False, str(error), REINSTALL)


def _headers() -> Observation:
    try:
        compile_ptx(Unit(HEADERS + EMPTY_KERNEL, Path("headers.cu")))
    except ReducelabError as error:
        fix = "The stages do not need them. They come with NVRTC, on Linux and Windows. "
        return Observation("headers", False, str(error), fix + REINSTALL)
    return Observation("headers", True, "fp16, cooperative groups and CCCL compile")


def _driver() -> Observation:
    try:
        library = driver.require_driver()
    except driver.GpuUnavailable:
        fix = (
            "Without an NVIDIA card, nothing: the simulator runs everything. With one, install "
            "NVIDIA's driver; in Docker, pass `--gpus all`; in WSL, install it in Windows."
        )
        return Observation("driver", False, f"there is no {driver.LIBRARY}", fix)
    version = ctypes.c_int()
    library.cuDriverGetVersion(ctypes.byref(version))
    return Observation(
        "driver", True, f"for CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    )


def _card() -> tuple[Observation, str]:
    """The first card, and its architecture as nvcc names it."""
    library = driver.require_driver()
    if status := library.cuInit(0):
        fix = DRIVER_FIXES.get(status, "Run `nvidia-smi`. If it fails too, reinstall the driver.")
        return Observation("card", False, driver.describe(status), fix), ""
    name, major, minor = ctypes.create_string_buffer(256), ctypes.c_int(), ctypes.c_int()
    library.cuDeviceGetName(name, len(name), 0)
    library.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    found = f"{name.value.decode()}, compute capability {major.value}.{minor.value}"
    return Observation("card", True, found), f"sm_{major.value}{minor.value}"


def _pycuda(has_driver: bool) -> Observation:
    if find_spec("pycuda") is None:
        fix = (
            'For a GPU, run `pip install ".[gpu]"` in the checkout. It builds from source, so it '
            "needs g++, Python's headers, and nvcc on PATH. If the build cannot find cuda.h, set "
            "CUDA_ROOT to the toolkit's folder. If it cannot find -lcuda, add that folder's "
            "lib64/stubs to LIBRARY_PATH."
        )
        return Observation("PyCUDA", False, "not installed", fix)
    try:
        cuda = import_module("pycuda.driver")
    except ImportError as error:
        if not has_driver:
            return Observation("PyCUDA", False, "installed, but it cannot load without the driver")
        fix = "It was built against another toolkit or NumPy, or one newer than the driver. "
        return Observation("PyCUDA", False, f"it does not load: {error}", fix + REBUILD)
    built_for = "{}.{}".format(*cuda.get_version())
    return Observation("PyCUDA", True, f"{metadata.version('pycuda')}, built for CUDA {built_for}")


def _nvcc(arch: str) -> Observation:
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        if os.access(TOOLKIT_BIN / "nvcc", os.X_OK):
            return Observation("nvcc", False, "not on PATH", f"Add {TOOLKIT_BIN} to PATH.")
        fix = "For a GPU, install the CUDA Toolkit and put its bin folder on PATH."
        return Observation("nvcc", False, "not found", fix)
    try:
        release = re.search(r"release [\d.]+\d", _run(nvcc, "--version").stdout)
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "empty.cu")
            source.write_text(EMPTY_KERNEL, "utf-8")
            target = [f"-arch={arch}"] if arch else []
            done = _run(nvcc, "--cubin", *target, str(source), "-o", f"{source}.cubin")
    except (OSError, subprocess.TimeoutExpired) as error:
        return Observation("nvcc", False, f"it does not run: {error}", "Reinstall the toolkit.")
    found = f"{release[0] if release else 'an unknown release'} at {nvcc}"
    if done.returncode == 0:
        return Observation("nvcc", True, found)
    said = " ".join((done.stderr + done.stdout).split())
    fix = next(fix for sign, fix in NVCC_FIXES.items() if sign in said.lower())
    return Observation("nvcc", False, f"{found} fails: {said[:300]}", fix.format(arch=arch))


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=NVCC_SECONDS
    )
