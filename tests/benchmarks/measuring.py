"""Time whole processes, and hold figures to their targets."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

KERNELS = Path(__file__).parent / "kernels"
REPEATS = 3


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.missed = []
        self.rows = []

    def once(self, *command, cold=False, cwd=None, statuses=(0,)):
        """A cold run has an empty compile cache."""
        cache = tempfile.mkdtemp(dir=self.folder) if cold else self.folder / "cache"
        with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
            start = time.perf_counter()
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=cwd or self.folder,
                # An installed package has its bytecode, so a checkout must be let keep it too.
                env=os.environ | {"REDUCELAB_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": ""},
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            text = output.read()
        if process.returncode not in statuses:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{text}")
        return Usage(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.6), text)

    def reducelab(self, *arguments, repeats=REPEATS, **options):
        """The quickest of a few runs of the whole command."""
        command = (sys.executable, "-m", "reducelab", *arguments)
        return min(self.once(*command, **options) for _ in range(repeats))

    def figure(self, label, *cells):
        self.rows.append([label, *cells])
        print(f"  {label:<44}", *(f"{cell:>10}" for cell in cells), flush=True)

    def target(self, label, value, *, least=None, most=None, unit="x", detail=""):
        met = value >= least if most is None else value <= most
        bound = f"≥ {least:g}" if most is None else f"≤ {most:g}"
        shown = f"{value:,.0f}" if value >= 100 else f"{value:.2f}"
        self.figure(label, shown + unit, bound if met else f"MISSED: {bound}", detail)
        if not met:
            self.missed.append(label)


def processor():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return f"{os.cpu_count()} cores of {named[1] if named else platform.machine()}"
