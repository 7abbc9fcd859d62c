"""Judge files in child processes, one for each core, and remember their marks."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache as once
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from weakref import WeakValueDictionary

import reducelab
from reducelab.classroom.mark import Mark, MarkRequest
from reducelab.compiler import cache
from reducelab.compiler.ptx import installation
from reducelab.errors import ReducelabError

SECONDS = 60.0
MOST_WORKERS = 16
MARK_FILE = "mark.json"
LARGEST_MARK = 2**18
# -P keeps the working folder, which may be a student's, off the path that Python imports from.
WORKER = (sys.executable, "-P", "-m", "reducelab.classroom.worker")


def remembered(job: MarkRequest) -> Mark | None:
    stored = cache.load(_key(job))
    return Mark.from_json(stored) if stored else None


class Pool:
    def __init__(self, workers: int | None = None, seconds: float = SECONDS) -> None:
        self.size = workers or min(_cores(), MOST_WORKERS)
        self.seconds = seconds
        self._threads = ThreadPoolExecutor(self.size)
        self._workers: dict[int, _Worker] = {}
        self._turns: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._guard = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._guard:
            self._closed = True
            for worker in self._workers.values():
                worker.kill()
        self._threads.shutdown()
        for worker in self._workers.values():
            worker.close()

    def submit(self, job: MarkRequest) -> Future[Mark]:
        key = _key(job)
        return self._threads.submit(self._mark, job, self._turns.setdefault(key, threading.Lock()))

    def _mark(self, job: MarkRequest, turn: threading.Lock) -> Mark:
        with turn:  # a second copy of a file waits for the first one's mark
            if mark := remembered(job):
                return mark
            mark = self._worker().judge(job, self.seconds)
            if mark.status != "stopped":  # that may be the machine's doing, so it is tried again
                cache.store(_key(job), mark.to_json())
            return mark

    def _worker(self) -> "_Worker":
        """This thread's own, started anew if the last file was the end of it."""
        thread = threading.get_ident()
        with self._guard:
            if self._closed:
                raise ReducelabError("grading was interrupted")
            if thread not in self._workers or self._workers[thread].closed:
                self._workers[thread] = _Worker()
            return self._workers[thread]


class _Worker:
    def __init__(self) -> None:
        self.closed = False
        self._ready = self._killed = False
        self._process = subprocess.Popen(
            WORKER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def judge(self, job: MarkRequest, seconds: float) -> Mark:
        self._await_ready()
        with TemporaryDirectory(prefix="reducelab-", ignore_cleanup_errors=True) as folder:
            alarm = threading.Timer(seconds, self.kill)
            alarm.start()
            with suppress(OSError):
                pickle.dump((job, Path(folder), seconds), self._requests)
                self._requests.flush()
            alive = self._replies.readline()
            late = self._killed
            alarm.cancel()
            alarm.join()
            if not alive or self._killed:
                self.close()
            with suppress(OSError, ValueError), Path(folder, MARK_FILE).open("rb") as file:
                return Mark.from_json(file.read(LARGEST_MARK))
        if late:
            return Mark("stopped", f"Judging it took longer than the limit of {seconds:g} seconds.")
        return Mark("stopped", "It crashed the compiler, or needed more memory than the limit.")

    def kill(self) -> None:
        """The worker, its child and any compiler that the child has started."""
        self._killed = True
        if self.closed:
            return
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.closed = True
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        self._process.wait()

    def _await_ready(self) -> None:
        if self._ready:
            return
        if (reply := self._replies.readline()) != b"\n":
            self.close()
            problem = reply.decode().strip() or "its worker did not start; try `reducelab doctor`"
            raise ReducelabError(f"nothing can be judged on this machine: {problem}")
        self._ready = True


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _key(job: MarkRequest) -> str:
    return cache.key_for("mark", _own_code(), installation(), job)


@once
def _own_code() -> str:
    """Any change to the simulator or the judge makes earlier marks stale."""
    package = Path(reducelab.__file__).parent
    files = sorted([*package.rglob("*.py"), *package.glob("devices/**/*.toml")])
    return cache.key_for(*(path.read_bytes() for path in files))
