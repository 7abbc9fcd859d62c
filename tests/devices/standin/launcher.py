"""Builds the stand-in driver, and runs Python or `reducelab` over it, under the real PyCUDA."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tests.requirements import require, require_package

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
CALLED_DIRECTLY = (
    "cuPointerGetAttribute",
    "cuModuleLoadData",
    "cuLaunchCooperativeKernel",
    "cuOccupancyMaxActiveBlocksPerMultiprocessor",
)


@dataclass
class Run:
    returncode: int
    stdout: str
    stderr: str
    calls: list
    """What was asked of the card, in order. A launch's `call` is its kernel's name."""
    left: dict
    """What was still held at exit: allocations, objects, pushed or retained contexts."""

    def json(self):
        """The output of a run that must have ended well and left nothing behind."""
        assert self.returncode == 0, self.stdout + self.stderr
        assert "PyCUDA" not in self.stderr, self.stderr
        assert not self.left, self.left
        return json.loads(self.stdout)


class Standin:
    def __init__(self, folder):
        require(sys.platform == "linux", "Linux")
        require(shutil.which("nvcc") and shutil.which("gcc"), "the CUDA toolkit")
        require_package("pycuda")
        self.folder = folder
        extension = next(Path(find_spec("pycuda").origin).parent.glob("_driver.*"))
        imported = re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", extension.read_bytes())
        # NVRTC asks any driver that it finds for its private tables, and must be told no.
        names = {"cuGetExportTable", *CALLED_DIRECTLY, *map(bytes.decode, imported)}
        (folder / "functions.h").write_text("".join(f"FORWARD({name})\n" for name in names))
        link = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
        subprocess.run(["gcc", "-I", folder, *link, HERE / "forward.c"], check=True)

    def python(self, code, **options):
        """Run a snippet. It may import DRIVER from `tests.devices.standin.driver`."""
        return self.run([sys.executable, "-c", textwrap.dedent(code)], **options)

    def reducelab(self, *arguments, **options):
        return self.run([sys.executable, "-m", "reducelab", *arguments], **options)

    def run(self, command, *, trouble="", env=(), cwd=None, timeout=600):
        """`trouble` is one of no-device, mismatch, old-card and slow-host."""
        with tempfile.NamedTemporaryFile("r", dir=self.folder) as log:
            environment = os.environ | {
                "LD_LIBRARY_PATH": str(self.folder),
                "PYTHONPATH": os.pathsep.join([str(HERE / "startup"), str(ROOT)]),
                # The stand-in runs the PTX that this flag puts in a cubin.
                "NVCC_APPEND_FLAGS": "-lineinfo",
                "STANDIN_LOG": log.name,
                "STANDIN_TROUBLE": trouble,
            }
            done = subprocess.run(
                list(map(str, command)),
                env=environment | dict(env),
                cwd=cwd or self.folder,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout,
            )
            processes = [json.loads(line) for line in log]
        assert processes, f"the stand-in did not start or did not finish:\n{done.stderr}"
        calls = [call for process in processes for call in process["calls"]]
        left = sum((Counter(process["left"]) for process in processes), Counter())
        return Run(done.returncode, done.stdout, done.stderr, calls, dict(left))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        done = Standin(Path(folder)).run(sys.argv[1:], cwd=Path.cwd(), timeout=None)
    print(done.stdout + done.stderr, end="")
    sys.exit(done.returncode)
