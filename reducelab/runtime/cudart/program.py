"""`reducelab exec` for a CUDA program: build it, and run it on the simulated context."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from reducelab.check.function_check import FunctionCheck
from reducelab.compiler.cpp.host_functions import HostFunction
from reducelab.compiler.cpp.launch_line import parse_launch_line
from reducelab.compiler.cpp.syntax import bare_code
from reducelab.compiler.files import read_text
from reducelab.compiler.objects import SourceFile
from reducelab.errors import CompileError
from reducelab.runtime.context import Context
from reducelab.runtime.cudart.entry import Entry, choose_entry, with_main
from reducelab.runtime.cudart.executable import build_executable
from reducelab.runtime.cudart.session import Session, start
from reducelab.runtime.cudart.sites import BUILD_PREFIX
from reducelab.runtime.execution import Execution, Request

_NOTES = {
    rb"\b(__shfl(_up|_down|_xor)?|__ballot|__any|__all)\s*\(": (
        "Warp functions with no _sync were run on the lanes that are active. No card since Volta "
        "has them: add _sync and a mask, as in __shfl_down_sync(0xffffffff, value, offset)."
    ),
    rb"\b(gettimeofday|clock|clock_gettime|omp_get_wtime|seconds|\w+_clock::now)\s*\(": (
        "A time from the host's own clock measures the simulator. Only events give modelled time."
    ),
}


def run_program(request: Request) -> Execution:
    sources = [SourceFile(path, read_text(path)) for path in (request.path, *request.others)]
    entry = choose_entry(sources, request.entry)
    context = Context(request.card)
    context.log.main = str(request.path)
    with TemporaryDirectory(prefix=BUILD_PREFIX) as folder:
        try:
            executable = build_executable(
                with_main(sources, entry) if entry else sources,
                request.include_dirs,
                request.defines,
                request.card,
                Path(folder),
            )
        except CompileError as error:
            context.log.findings += error.findings
            return Execution(request.path, request.card, 1, "", context.log)
        context.log.notes += [*executable.notes, *_notes_on(sources)]
        sys.stdout.flush()
        arguments, timeout = request.arguments, request.timeout
        with start(executable, arguments, context, timeout, request.capture) as session:
            if entry:
                _check_entry(session, entry, sources[0])
            else:
                session.serve()
            session.front.frames = ()
    process = session.front.process
    if process.exit_code < 0 and not session.signal:
        context.log.crashed(-process.exit_code)
    exit_code = -session.signal or process.exit_code
    if exit_code >= 0:
        context.finish()
    output = process.output.decode(errors="replace")
    return Execution(request.path, request.card, exit_code, output, context.log)


def _check_entry(session: Session, function: HostFunction, source: SourceFile) -> None:
    entry, log = Entry(session, function), session.front.context.log
    check = FunctionCheck(entry, parse_launch_line(source.text, source.path.name).op)
    check.run()
    entry.finish()
    log.findings += check.findings
    log.notes += check.notes


def _notes_on(sources: Sequence[SourceFile]) -> list[str]:
    code = b"".join(bare_code(source.text.encode()) for source in sources)
    return [note for pattern, note in _NOTES.items() if re.search(pattern, code)]
