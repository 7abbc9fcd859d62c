"""NVRTC beside other packages, and in a process of its own."""

import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from reducelab.compiler import nvrtc_process
from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.compiler.wheels import find_wheels
from reducelab.errors import ReducelabError
from tests.requirements import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and sends signals")

ROOT = Path(__file__).parents[2]
KERNEL = "__global__ void reduce(int* out) { *out = 1; }\n"
COMPILE = f"""
from pathlib import Path
from reducelab.compiler.ptx import Unit, compile_ptx
def compile(before=""):
    return compile_ptx(Unit(before + {KERNEL!r}, Path("k.cu")))
"""
RELEASE = "nvidia/cu13"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REDUCELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("REDUCELAB_COMPILER", "nvrtc")


def python(code, **env):
    return subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ | env)


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()


def wheels_on(monkeypatch, *folders):
    monkeypatch.setattr(sys, "path", [str(folder) for folder in folders])
    return find_wheels.__wrapped__()


def test_the_wheels_may_lie_in_several_folders_of_any_name(tmp_path, monkeypatch):
    touch(tmp_path / "twelve/nvidia/cuda_nvrtc/lib/libnvrtc.so.12")
    touch(tmp_path / "carried" / RELEASE / "include/cccl/cub/version.cuh")
    for site in "carried", "base":
        touch(tmp_path / site / RELEASE / "include/cuda_runtime_api.h")
    for site in "base", "other":
        touch(tmp_path / site / RELEASE / "lib/libnvrtc.so.13")
    found = wheels_on(monkeypatch, *(tmp_path / site for site in ("twelve", "carried", "base")))
    assert found.library.is_relative_to(tmp_path / "base")
    assert found.include_dirs == (
        tmp_path / "carried" / RELEASE / "include/cccl",
        tmp_path / "base" / RELEASE / "include",
    )
    assert wheels_on(monkeypatch, tmp_path / "other").fingerprint != found.fingerprint
    with pytest.raises(ReducelabError, match="NVRTC is not installed"):
        wheels_on(monkeypatch, tmp_path / "twelve")


def test_nothing_of_nvrtc_is_left_for_another_package_to_find():
    assert "nvrtc.so" not in python(COMPILE + "compile(); print(open('/proc/self/maps').read())")


def test_no_freed_memory_is_read():
    """With these settings glibc unmaps whatever is freed, so that reading it crashes."""
    settings = ["tcache_count=0", "mmap_threshold=0", "top_pad=0", "mmap_max=60000"]
    tunables = ":".join(f"glibc.malloc.{setting}" for setting in settings)
    assert ".entry" in python(COMPILE + "print(compile().text)", GLIBC_TUNABLES=tunables)


@pytest.mark.parametrize("kill", ["os.kill(os.getpid(), 2)", "os.killpg(0, 2)"])
def test_ctrl_c_interrupts_a_compile_and_the_next_one_works(kill):
    slow = "#define A(x) x x x x x x x x x x\nvoid f() { A(A(A(A(A(A(A(A({})))))))) }\n"
    script = f"""
import os, signal, threading
os.setpgid(0, 0)
signal.signal(signal.SIGINT, signal.default_int_handler)
compile()
threading.Timer(0.3, lambda: {kill}).start()
try:
    compile({slow!r})
except KeyboardInterrupt:
    print("interrupted", compile("// another\\n").entry)
"""
    assert python(COMPILE + script).split() == ["interrupted", "_Z6reducePi"]


def test_a_child_that_has_died_is_replaced(tmp_path):
    compile_ptx(Unit(f"// {tmp_path}\n{KERNEL}", Path("first.cu")))
    os.kill(nvrtc_process._idle[-1]._process.pid, signal.SIGKILL)
    assert compile_ptx(Unit(f"// {tmp_path}\n{KERNEL}", Path("second.cu"))).entry


@pytest.mark.parametrize(
    ("installed", "hidden"),
    [
        ([], False),
        (["cupy_cuda12x-14.3.0.dist-info"], True),
        (["cuda_bindings-12.9.0.dist-info"], True),
        (["cupy_cuda13x-14.3.0.dist-info", "toolkit/lib64/libnvrtc.so.13"], True),
        (
            ["cupy_cuda13x-14.3.0.dist-info", "toolkit/lib64/libnvrtc.so.13", "nvidia_cublas-13"],
            False,
        ),
    ],
)
def test_cupy_keeps_a_cuda_of_its_own(tmp_path, installed, hidden):
    require(find_spec("cuda") and find_spec("cuda.pathfinder"), "cuda-pathfinder")
    if find_spec("cupy"):
        pytest.skip("CuPy is installed")
    for name in installed:
        touch(tmp_path / name)
    script = """
import reducelab_beside_cupy
from cuda.pathfinder import find_nvidia_header_directory
print(find_nvidia_header_directory("cccl"))"""
    path = os.pathsep.join([str(ROOT / "startup"), str(tmp_path)])
    found = python(script, PYTHONPATH=path, CUDA_PATH=str(tmp_path / "toolkit"))
    assert (RELEASE not in found) == hidden
