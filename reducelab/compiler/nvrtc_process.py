"""Runs NVRTC in a child process, which waits for the next file.

In the user's own process it would do harm. It answers Ctrl-C by ending the process, a crash would
take a notebook with it, and PyTorch or CuPy would find it loaded and use it in place of their own.
"""

import atexit
import marshal
import os
import subprocess
import sys
from contextlib import suppress

from reducelab.compiler import nvrtc_library
from reducelab.compiler.nvrtc_library import Library, Reply, Request
from reducelab.compiler.wheels import find_wheels
from reducelab.errors import ReducelabError


class _Child:
    def __init__(self) -> None:
        self._ready = False
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", nvrtc_library.__file__, find_wheels().library],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.sep,  # so that it holds on to no folder of the user's
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def compile(self, request: Request) -> Reply:
        if not self._ready and (problem := marshal.load(self._replies)):
            raise _cannot_load(problem)
        self._ready = True
        self._requests.write(marshal.dumps(request))
        self._requests.flush()
        reply: Reply = marshal.load(self._replies)
        return reply

    def close(self) -> None:
        self._process.kill()  # This does nothing in a fork, whose child it is not.
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        self._process.wait()


_idle: list[_Child] = []
_in_this_process: list[Library] = []


def run(request: Request) -> Reply:
    """Threads may call this at once: each gets a child of its own."""
    if _in_this_process:
        return _in_this_process[0].compile(request)
    for attempt in range(2):  # An idle child may have died, as of a Ctrl-C that was not for it.
        try:
            child = _Child() if attempt else _idle.pop()
        except IndexError:
            child = _Child()
        try:
            reply = child.compile(request)
        except (EOFError, OSError):
            child.close()
        except BaseException:
            child.close()
            raise
        else:
            _idle.append(child)
            return reply
    raise ReducelabError(
        f"NVRTC {find_wheels().version} crashed or ran out of memory on {request[0].lstrip('/')}; "
        "simplify the kernel, or install another release of nvidia-cuda-nvrtc"
    )


def use_this_process() -> None:
    """For a process that is ours alone and forks for each job, so that each starts warm."""
    try:
        _in_this_process.append(Library(str(find_wheels().library)))
    except OSError as error:
        raise _cannot_load(str(error)) from None


def _cannot_load(problem: str) -> ReducelabError:
    return ReducelabError(
        f"NVRTC cannot be loaded: {problem}; reinstall nvidia-cuda-nvrtc, or run "
        "`pip install ziglang` and set REDUCELAB_COMPILER=clang"
    )


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_idle)  # They answer to the parent alone.
