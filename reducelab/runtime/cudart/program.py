"""`reducelab exec` for a CUDA program: build it, and run it on the simulated context."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from reducelab.compiler.files import read_text
from reducelab.compiler.objects import SourceFile
from reducelab.errors import CompileError
from reducelab.runtime.context import Context
from reducelab.runtime.cudart.executable import Executable, build_executable
from reducelab.runtime.cudart.session import start
from reducelab.runtime.cudart.sites import BUILD_PREFIX
from reducelab.runtime.execution import Execution, Request
from reducelab.runtime.log import Log


def run_program(request: Request) -> Execution:
    sources = [SourceFile(path, read_text(path)) for path in (request.path, *request.others)]
    with TemporaryDirectory(prefix=BUILD_PREFIX) as folder:
        try:
            executable = build_executable(
                sources, request.include_dirs, request.defines, request.card, Path(folder)
            )
        except CompileError as error:
            log = Log(str(request.path))
            for finding in error.findings:
                log.add(finding)
            return Execution(request.path, request.card, 1, "", log)
        return _run_main(executable, request)


def _run_main(executable: Executable, request: Request) -> Execution:
    context = Context(request.card)
    log = context.log
    log.main = str(request.path)
    for note in executable.notes:
        log.note(note)
    sys.stdout.flush()
    with start(executable, request.arguments, context, request.timeout, request.capture) as session:
        session.serve()
        session.front.frames = ()
    process = session.front.process
    if process.exit_code < 0 and not session.signal:
        log.crashed(-process.exit_code)
    exit_code = -session.signal or process.exit_code
    if exit_code >= 0:
        context.finish()
    output = process.output.decode(errors="replace")
    return Execution(request.path, request.card, exit_code, output, log)
