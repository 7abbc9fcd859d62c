"""`reducelab run`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from reducelab.cli import options


def command(
    targets: options.Targets = None,
    n: options.Size = None,
    dtype: options.Dtype = None,
    op: options.Op = None,
    block: options.Block = None,
    input: Annotated[
        Path | None,
        Option("--input", metavar="X.npy", help="Reduce this array in place of generated values."),
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    card: options.Card = "t4",
    plot: options.Plot = Path("bandwidth.png"),
    no_plot: options.NoPlot = False,
    as_json: options.Json = False,
    save: options.Save = None,
    per_thread: options.PerThread = None,
    grid: options.Grid = None,
    shared: options.Shared = None,
    output: options.Output = None,
    kernel: options.Kernel = None,
    computes: options.Computes = None,
    multiple_of: options.MultipleOf = None,
    include_dirs: options.IncludeDirs = None,
    defines: options.Defines = None,
    shape: options.Shape = None,
    axis: options.Axis = None,
    keepdims: options.KeepDims = False,
    factor: options.Factor = None,
    no_predicate: Annotated[
        bool,
        Option("--no-predicate", help="Run rfactor without its store predicate, to see the race."),
    ] = False,
) -> None:
    """Verify and time kernels, and plot their bandwidth.

    By default it sums 4M generated values. A kernel is timed only if its answer is right.

    \b
    reducelab run
    reducelab run 3 mine.cu --n 16M --card a100
    reducelab run 9 cub
    reducelab run --op argmax --shape 128,768 --axis 1
    """
    from reducelab.api.ladder import read_settings
    from reducelab.api.targets import entries
    from reducelab.cli.results import deliver
    from reducelab.devices.choose import choose_device
    from reducelab.harness import ladder

    settings = read_settings(
        n=n,
        dtype=dtype,
        op=op,
        block=block,
        input=input,
        seed=seed,
        per_thread=per_thread,
        grid=grid,
        shared=shared,
        output=output,
        kernel=kernel,
        computes=computes,
        multiple_of=multiple_of,
        include_dirs=include_dirs,
        defines=defines,
        shape=shape,
        axis=axis,
        keepdims=keepdims,
        factor=factor,
        predicate=not no_predicate,
    )
    chosen = choose_device(device, card)
    start = partial(ladder.run, entries(targets or [], settings), settings, chosen)
    record = ladder.new_record(chosen)
    deliver(record, start, as_json=as_json, plot=None if no_plot else plot, save=save)
