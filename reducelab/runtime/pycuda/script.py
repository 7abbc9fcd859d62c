"""Runs a PyCUDA script in a child process, so that nothing it does can take the report with it."""

import os
import pickle
import re
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, BinaryIO

from reducelab.findings import Finding
from reducelab.runtime.execution import MOST_OUTPUT_BYTES, WHOLE_RUN, Execution, Request
from reducelab.runtime.log import Entry, Log, Site
from reducelab.runtime.pycuda.frames import is_the_users

_WINDOWS_CRASH = 0xC0000000


class Journal:
    """The child's log, written entry by entry for its parent to read."""

    def __init__(self, file: BinaryIO, log: Log) -> None:
        self._file, self._log = file, log

    def write(self, entry: Entry) -> None:
        sources = self._log.sources if isinstance(entry, Finding) else {}
        self._file.write(pickle.dumps((entry, sources)))

    def read(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):  # a crash may cut the last one short
            while True:
                entry, sources = pickle.load(self._file)
                self._log.add(entry)
                self._log.sources |= sources


def run_script(request: Request) -> Execution:
    log, output = Log(str(request.path.absolute())), bytearray()
    with TemporaryDirectory(prefix="reducelab-") as folder:
        asked, journal, crash = (Path(folder, name) for name in ("request", "journal", "crash"))
        asked.write_bytes(pickle.dumps(request))
        journal.touch()
        crash.touch()
        # -P keeps the working folder off the path, as it is for `python FILE`.
        command = [
            sys.executable,
            "-P",
            "-u",
            "-m",
            __package__,
            *map(str, (asked, journal, crash)),
        ]
        exit_code = _wait(command, request, output)
        with journal.open("rb") as file:
            Journal(file, log).read()
        stack = re.findall(r'File "(.*)", line (\d+)', crash.read_text("ascii", "replace"))
    sites = [Site(path, int(line)) for path, line in stack if is_the_users(path)]
    log.locate, log.callers = lambda: next(iter(sites), None), lambda: sites
    if exit_code is None:
        exit_code = 1
        log.timed_out(WHOLE_RUN * request.timeout, idle=False)
    elif exit_code < 0 or exit_code >= _WINDOWS_CRASH:
        log.crashed(abs(exit_code))
    printed = output.decode(errors="replace").replace(os.linesep, "\n")
    return Execution(request.path, request.card, exit_code, printed, log)


def _wait(command: list[str], request: Request, output: bytearray) -> int | None:
    """Its exit code, or None if it had to be stopped."""
    environment = os.environ | ({"PYTHONIOENCODING": "utf-8"} if request.capture else {})
    stdout = subprocess.PIPE if request.capture else None
    child = subprocess.Popen(command, stdout=stdout, env=environment, bufsize=0)
    reader = threading.Thread(target=_collect, args=(child.stdout, output), daemon=True)
    reader.start()
    # Someone at a terminal may be slow to type, and can stop it themselves.
    interactive = sys.stdin is not None and sys.stdin.isatty()
    try:
        return child.wait(None if interactive else WHOLE_RUN * request.timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        child.kill()
        child.wait()
        reader.join(timeout=1)  # a process that it started may hold the pipe open


def _collect(pipe: IO[bytes] | None, output: bytearray) -> None:
    if pipe:
        with pipe:
            while piece := pipe.read(1 << 16):
                output += piece[: MOST_OUTPUT_BYTES - len(output)]
