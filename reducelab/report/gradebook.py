"""The files that grading leaves. Each student's part is on disk as soon as they are graded."""

import csv
import re
from pathlib import Path

from reducelab.classroom.grading import Graded
from reducelab.compiler.ptx import compiler_version
from reducelab.files import check_writable, write_file
from reducelab.report.feedback import student_lines
from reducelab.report.text import printable, to_plain

LONGEST_FILE_NAME = 50  # characters of up to four bytes, where 255 bytes are allowed

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*]|^[. -]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def as_text(cell: str) -> str:
    """A cell that no spreadsheet will run as a formula, even one that splits rows at `;`."""
    pieces = printable(cell).split(";")
    return ";".join("'" * bool(_FORMULA.match(piece.lstrip('"'))) + piece for piece in pieces)


class Gradebook:
    """A CSV file with a row for each student. An earlier one stays until there is a first row."""

    def __init__(self, path: Path) -> None:
        check_writable(path)
        self._path = path
        self._started = False

    def add(self, graded: Graded) -> None:
        stems = [each.exercise.stem for each in graded.exercises]
        scores = [graded.score, graded.max_score, *(each.score for each in graded.exercises)]
        notes = as_text(" | ".join(graded.to_look_at))
        # Excel reads UTF-8 only after a byte order mark. Appending does not write a second one.
        with self._path.open(
            "a" if self._started else "w", encoding="utf-8-sig", newline=""
        ) as file:
            rows = csv.writer(file)
            if not self._started:
                rows.writerow(["name", "id", "score", "max_score", *stems, "notes", "compiler"])
            name = as_text(graded.student.name)
            points = (f"{each:g}" for each in scores)
            rows.writerow([name, graded.student.id, *points, notes, compiler_version()])
        self._started = True


class FeedbackFolder:
    """A text file for each student."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._taken: set[str] = set()

    def add(self, graded: Graded) -> None:
        stem = _NOT_IN_FILE_NAMES.sub("_", printable(graded.student.name)[:LONGEST_FILE_NAME])
        name = stem = "_" * bool(_WINDOWS_DEVICE.match(stem)) + stem
        copy = 1
        while name.casefold() in self._taken:  # some file systems ignore case
            copy += 1
            name = f"{stem} ({copy})"
        self._taken.add(name.casefold())
        write_file(self._folder / f"{name}.txt", to_plain(student_lines(graded)) + "\n")
