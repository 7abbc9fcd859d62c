"""`reducelab exec` for a CUDA program: build it, and run it on the simulated context."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from reducelab.check.function_check import FunctionCheck
from reducelab.check.function_roles import Called
from reducelab.compiler.cpp.launch_line import parse_launch_line
from reducelab.compiler.cpp.syntax import bare_code
from reducelab.compiler.files import read_text
from reducelab.compiler.objects import SourceFile
from reducelab.errors import CompileError
from reducelab.formula.dtypes import Array
from reducelab.runtime.context import Context
from reducelab.runtime.cudart.entry import Entry, choose_entry, with_main
from reducelab.runtime.cudart.executable import build_executable
from reducelab.runtime.cudart.session import Session, start
from reducelab.runtime.cudart.sites import BUILD_PREFIX
from reducelab.runtime.execution import Execution, Request
from reducelab.runtime.log import Launched, Log

_OLD_WARP_FUNCTION = re.compile(rb"\b(__shfl(_up|_down|_xor)?|__ballot|__any|__all)\s*\(")
_OLD_WARP_NOTE = (
    "Warp functions with no _sync were run on the lanes that are active. No card since Volta "
    "has them: add _sync and a mask, as in __shfl_down_sync(0xffffffff, value, offset)."
)


def run_program(request: Request) -> Execution:
    context = Context(request.card)
    try:
        with _running(request, context) as (session, entry):
            if entry:
                _check_entry(entry, request.path, context.log)
            else:
                session.serve()
    except CompileError as error:
        context.log.findings += error.findings
        return Execution(request.path, request.card, 1, "", context.log)
    process = session.front.process
    if process.exit_code < 0 and not session.signal:
        context.log.crashed(-process.exit_code)
    exit_code = -session.signal or process.exit_code
    if exit_code >= 0:
        context.finish()
    output = process.output.decode(errors="replace")
    return Execution(request.path, request.card, exit_code, output, context.log)


def call_once(
    request: Request, values: Mapping[str, Array], outputs: Sequence[str]
) -> tuple[Called, list[Launched]]:
    """Call the host function of a file with no main, on these arguments."""
    context = Context(request.card)
    with _running(request, context) as (_, entry):
        assert entry
        return entry.call(values, outputs), context.log.launches


@contextmanager
def _running(request: Request, context: Context) -> Iterator[tuple[Session, Entry | None]]:
    sources = [SourceFile(path, read_text(path)) for path in (request.path, *request.others)]
    function = choose_entry(sources, request.entry)
    context.log.main = str(request.path)
    with TemporaryDirectory(prefix=BUILD_PREFIX) as folder:
        executable = build_executable(
            with_main(sources, function) if function else sources,
            request.include_dirs,
            request.defines,
            request.card,
            Path(folder),
        )
        context.log.notes += executable.notes
        if any(_OLD_WARP_FUNCTION.search(bare_code(each.text.encode())) for each in sources):
            context.log.note(_OLD_WARP_NOTE)
        sys.stdout.flush()
        arguments, timeout = request.arguments, request.timeout
        with start(executable, arguments, context, timeout, request.capture) as session:
            yield session, Entry(session, function) if function else None
            session.front.frames = ()


def _check_entry(entry: Entry, path: Path, log: Log) -> None:
    check = FunctionCheck(entry, parse_launch_line(read_text(path), path.name).op)
    check.run()
    entry.finish()
    log.findings += check.findings
    log.notes += check.notes
