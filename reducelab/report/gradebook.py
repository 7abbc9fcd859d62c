"""The files that grading leaves: a gradebook, and each student's feedback."""

import csv
import io
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from reducelab.classroom.copies import Copies
from reducelab.classroom.grading import Graded
from reducelab.classroom.lab import Lab
from reducelab.classroom.matching import first_few
from reducelab.compiler import cache
from reducelab.compiler.ptx import compiler_version
from reducelab.errors import ReducelabError
from reducelab.files import write_file
from reducelab.report.feedback import student_lines
from reducelab.report.text import printable, to_plain

FEEDBACK = "feedback"
LONGEST_FILE_NAME = 50  # characters of up to four bytes, where 255 bytes are allowed

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*]|^[. -]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula, even one that splits rows at `;`."""
    pieces = printable(cell).split(";")
    return ";".join("'" * bool(_FORMULA.match(piece.lstrip('"'))) + piece for piece in pieces)


def to_csv(rows: Iterable[Sequence[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


class Gradebook:
    """A row for each student, with a column for each exercise of each edition that was used."""

    def __init__(self) -> None:
        self._rows: list[dict[str, str]] = []
        self._stems: set[str] = set()
        self._copies = Copies()

    def add(self, graded: Graded) -> None:
        self._copies.add(graded)
        points = {each.exercise.stem: each.score for each in graded.exercises}
        self._stems.update(points)
        if not graded.refusal:
            points |= {"score": graded.score, "max_score": graded.max_score}
        texts = {
            "name": graded.student.name,
            "id": graded.student.id,
            "notes": " | ".join(graded.to_look_at),
            "late": "late" * graded.student.late,
            "unused": " | ".join(first_few(list(graded.unused), 100)),
            "pack": graded.pack,
            "handed_to": graded.handed_to,
            "compiler": compiler_version(),
        }
        row = {key: f"{value:g}" for key, value in points.items()}
        self._rows.append(row | {key: as_text(text) for key, text in texts.items()})

    def text(self) -> str:
        header = ["name", "id", "score", "max_score", *sorted(self._stems)]
        header += ["notes", "late", "unused", "pack", "handed_to", "compiler"]
        copies = defaultdict(list)
        for name, said in self._copies.listed():
            copies[as_text(name)].append(as_text(said))
        noted = (
            row | {"notes": " | ".join(filter(None, [row["notes"], *copies[row["name"]]]))}
            for row in self._rows
        )
        rows = ([row.get(key, "") for key in header] for row in noted)
        return "\ufeff" + to_csv([header, *rows])  # Excel reads UTF-8 only after this mark

    def notes(self) -> list[str]:
        return []


def partial_path(path: Path) -> Path:
    """Where a run that was cut short leaves its gradebook: never over an earlier one."""
    return path.with_stem(f"{path.stem}.partial") if path.is_file() else path


def feedback_folder(chosen: Path | None, lab: Lab, submissions: Path) -> "FeedbackFolder":
    """The chosen folder, or else the first of feedback, feedback-2, ... that is this lab's."""
    numbered = (Path(f"{FEEDBACK}-{number}") for number in itertools.count(2))
    for path in [chosen] if chosen else itertools.chain([Path(FEEDBACK)], numbered):
        source = str(submissions.resolve())
        with suppress(ValueError):  # relative, so that the two can move; Windows' drives cannot be
            source = os.path.relpath(source, path.resolve())
        stems = [each.stem for each in lab.wanted.exercises]
        # Students read this line, so it does not spell out the instructor's paths.
        last_line = f"(lab {cache.key_for(lab.pack.name, stems, source)[:8]})"
        ending = last_line.encode()
        if all(each.read_bytes().rstrip().endswith(ending) for each in path.glob("*.txt")):
            return FeedbackFolder(path, last_line)
    raise ReducelabError(
        f"{chosen} holds the feedback of another lab; give --feedback a new folder, or empty it"
    )


class FeedbackFolder:
    """A text file for each student, written as soon as they are graded."""

    def __init__(self, path: Path, last_line: str = "") -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._last_line = last_line
        self._taken: set[str] = set()

    def add(self, graded: Graded) -> None:
        stem = _NOT_IN_FILE_NAMES.sub("_", printable(graded.student.name)[:LONGEST_FILE_NAME])
        name = stem = "_" * bool(_WINDOWS_DEVICE.match(stem)) + stem
        copy = 1
        while name.casefold() in self._taken:  # some file systems ignore case
            copy += 1
            name = f"{stem} ({copy})"
        self._taken.add(name.casefold())
        text = to_plain([*student_lines(graded), [], [self._last_line]])
        write_file(self.path / f"{name}.txt", text + "\n")
