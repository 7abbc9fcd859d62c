"""Runs a script with PyCUDA simulated. `script.py` starts this in a child process."""

import os
import pickle
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from reducelab.runtime.errors import Stopped
from reducelab.runtime.execution import Request
from reducelab.runtime.log import Log, Site
from reducelab.runtime.pycuda.errors import Error
from reducelab.runtime.pycuda.frames import is_the_users, site_of, user_frames
from reducelab.runtime.pycuda.imports import install, missing_name
from reducelab.runtime.pycuda.script import Journal
from reducelab.runtime.pycuda.session import Session

_WATCH_SECONDS = 0.25


def main(request: Request, journal: BinaryIO) -> None:
    session, path = install(request.card), str(request.path.absolute())
    session.log.main = path
    session.log.listener = Journal(journal, session.log).write
    threading.Thread(target=_watch, args=(session, request.timeout), daemon=True).start()
    sys.argv = [str(request.path), *request.arguments]
    sys.path.insert(0, str(request.path.resolve().parent))
    try:
        _run(path)
    except SystemExit as exit:
        if not exit.code:
            session.context.finish()
        raise
    except Exception as error:
        _explain(error, session.log)
        sys.exit(1)
    session.context.finish()


def _run(path: str) -> None:
    """As `python FILE` does. What it defines lasts until the exit, for threads and `atexit`."""
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = path
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))


def _explain(error: Exception, log: Log) -> None:
    """Print Python's own report, less our frames. What we lack is not the program's fault."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if is_the_users(frame.filename)]
    if name := missing_name(error):
        log.locate = lambda: Site(frames[-1].filename, frames[-1].lineno or 0) if frames else None
        with suppress(Stopped):
            log.refuse(name)
    elif not (log.findings and isinstance(error, Error)):  # the finding says it better
        report.stack = traceback.StackSummary.from_list(frames)
        sys.stderr.writelines(report.format())


def _watch(session: Session, timeout: float) -> None:
    """Processor time counts, so that a program may wait for its input as long as it likes."""
    launcher, log = session.context.launcher, session.log
    simulated, since = 0, time.process_time()
    while time.process_time() - since < timeout:
        time.sleep(_WATCH_SECONDS)
        if launcher.busy or launcher.simulated != simulated:
            simulated, since = launcher.simulated, time.process_time()
    frames = list(user_frames(sys._current_frames()[threading.main_thread().ident or 0]))
    log.locate = lambda: next(map(site_of, frames), None)
    log.callers = lambda: map(site_of, frames)
    log.endless(timeout)
    sys.stdout.flush()
    os._exit(1)


if __name__ == "__main__":
    _this_module = sys.modules[__name__]  # kept alive, since the script takes over its name
    with Path(sys.argv[1]).open("rb") as _file:
        _request = pickle.load(_file)
    main(_request, Path(sys.argv[2]).open("ab", buffering=0))  # noqa: SIM115
