"""`reducelab plot`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from reducelab.cli.output import note


def command(
    records: Annotated[
        list[Path],
        Argument(
            metavar="RECORD.json ...", help="What `run` or `sweep` gave for --save or --json."
        ),
    ],
    path: Annotated[
        Path,
        Option("--plot", "-o", metavar="FILE", help="Where the plot goes: a .png, .svg or .pdf."),
    ] = Path("bandwidth.png"),
) -> None:
    """Plot saved records, several side by side.

    \b
    reducelab run --card t4 --save t4.json
    reducelab run --card h100 --save h100.json
    reducelab plot t4.json h100.json -o cards.svg
    """
    from reducelab.files import check_picture_path
    from reducelab.harness.records import load_record

    check_picture_path(path)
    loaded = [load_record(record) for record in records]

    from reducelab.report.plots import plot_records

    plot_records(loaded, [str(record) for record in records]).save(path)
    note(f"Wrote {path}")
