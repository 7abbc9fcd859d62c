"""`reducelab grade`."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from reducelab.cli import options
from reducelab.cli.output import note, show
from reducelab.cli.progress import Progress

if TYPE_CHECKING:
    from reducelab.classroom.grading import Graded

PackPath = Annotated[
    Path | None,
    Option("--pack", metavar="DIR", help="An instructor's own pack, in place of the built-in one."),
]
Only = Annotated[
    str | None, Option("--only", metavar="NAMES", help="Only these exercises, as in 1-7,argmax.")
]


def command(
    submissions: Annotated[
        Path,
        Argument(metavar="SUBMISSIONS", help="A folder with a folder or zip for each student."),
    ],
    csv: Annotated[Path | None, Option("--csv", metavar="FILE", help="Write a gradebook.")] = None,
    feedback: Annotated[
        Path, Option("--feedback", metavar="DIR", help="Where each student's feedback goes.")
    ] = Path("feedback"),
    no_feedback: Annotated[bool, Option("--no-feedback", help="Write no feedback.")] = False,
    pack: PackPath = None,
    only: Only = None,
    gradescope: Annotated[
        Path | None,
        Option(
            "--gradescope",
            metavar="FILE",
            help="Take SUBMISSIONS as one student's files, and write Gradescope's results.json.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        Option(
            "--jobs", metavar="N", min=1, max=256, help="Files at once. By default, one a core."
        ),
    ] = None,
    time_limit: Annotated[
        int, Option("--time-limit", metavar="SECONDS", min=1, max=86400, help="For each file.")
    ] = 60,
    as_json: options.Json = False,
) -> None:
    """Grade a class's exercises on the simulator.

    Marks are remembered, so running it again judges only new and changed files.
    """
    from reducelab.classroom.grading import Submission, grade
    from reducelab.classroom.pack import load_pack
    from reducelab.classroom.pool import Pool
    from reducelab.classroom.roster import find_students, one_student
    from reducelab.report.gradebook import FeedbackFolder, Gradebook
    from reducelab.report.gradescope import write_results

    whole = load_pack(pack)
    wanted = whole.only(only)
    if gradescope:
        students = [one_student(submissions)]
    else:
        students, unowned = find_students(submissions, skip=[feedback, whole.path])
        for name in unowned:
            note(f"{name} is in no student's folder, so it is not graded.")
    writers: list[Callable[[Graded], None]] = [Gradebook(csv).add] if csv else []
    if not no_feedback:
        writers.append(FeedbackFolder(feedback).add)

    with Pool(jobs, time_limit) as pool:
        graded: Iterable[Graded] = grade(students, whole, wanted, pool)
        if gradescope:
            graded = [
                write_results(Submission(students[0], whole, wanted, pool), wanted, gradescope)
            ]
        _report(graded, len(students), writers, as_json=as_json)
    if csv:
        note(f"The gradebook is {csv}.")
    if not no_feedback:
        note(f"Each student's feedback is in {feedback}.")


def _report(
    graded: "Iterable[Graded]",
    count: int,
    writers: "list[Callable[[Graded], None]]",
    *,
    as_json: bool,
) -> None:
    """However it ends, those who were graded are reported. JSON is printed a student at a time."""
    from reducelab.report.class_summary import Summary

    summary = Summary()
    if as_json:
        typer.echo('{"schema": 1, "students": [', nl=False)
    try:
        with Progress() as progress:
            for each in graded:
                for write in writers:
                    write(each)
                if as_json:
                    progress.clear()
                    separator = ",\n" if summary.scores else "\n"
                    typer.echo(separator + json.dumps(each.to_dict()), nl=False)
                summary.add(each)
                progress(each.student.name, len(summary.scores) / count)
    finally:
        if as_json:
            rest = {"complete": len(summary.scores) == count} | summary.to_dict()
            typer.echo("\n], " + json.dumps(rest).removeprefix("{"))
        else:
            show(summary.lines())
