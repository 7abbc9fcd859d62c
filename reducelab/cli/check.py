"""`reducelab check`."""

import typer

from reducelab.cli import options
from reducelab.cli.exits import status_of
from reducelab.cli.output import show, show_json
from reducelab.cli.progress import Progress


def command(
    target: options.Target,
    op: options.Op = None,
    dtype: options.Dtype = None,
    block: options.Block = None,
    per_thread: options.PerThread = None,
    grid: options.Grid = None,
    shared: options.Shared = None,
    output: options.Output = None,
    kernel: options.Kernel = None,
    as_json: options.Json = False,
) -> None:
    """Find a kernel's bugs, even those that give the right answer.

    It runs the kernel on the simulator, on awkward sizes, values and schedules, and reports
    races, bad accesses, misused barriers and shuffles, endless loops and wrong results. The kernel
    takes (T* in, Acc* out, n). These flags override its `// reducelab: block=256 ...` comment.

    \b
    reducelab check mine.cu
    reducelab check mine.cu --op max --kernel 'blockMax<256>' --block 256
    """
    from reducelab.api.ladder import read_settings
    from reducelab.api.targets import open_target
    from reducelab.check.checker import check
    from reducelab.report.check import CheckReport

    settings = read_settings(
        op=op,
        dtype=dtype,
        block=block,
        per_thread=per_thread,
        grid=grid,
        shared=shared,
        output=output,
        kernel=kernel,
    )
    with Progress() as progress:
        report = CheckReport(check(open_target(target, settings), settings, progress=progress))
    if as_json:
        show_json(report.to_dict())
    else:
        show(report.lines())
    raise typer.Exit(status_of(report.findings))
