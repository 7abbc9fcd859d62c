"""Fill in a roster that Canvas or Moodle exported, so that the same system imports it.

The layouts follow Canvas's lib/gradebook_importer.rb, and Moodle's grade/import/csv and
mod/assign/feedback/offline. They import every column of marks that they are given, and a blank
cell erases a mark. So the other assignments' columns, which may be out of date, are left out.
"""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from reducelab.classroom.downloads import Platform
from reducelab.classroom.grading import Graded
from reducelab.classroom.roster import Student
from reducelab.compiler.files import read_text
from reducelab.errors import ReducelabError
from reducelab.report.gradebook import as_text, to_csv

MOST_ROSTER_BYTES = 64 * 2**20

Row = list[str]

_NAMES = ("student", "fullname")
_FIRST_NAMES, _LAST_NAMES = ("firstname",), ("lastname", "surname")
_LOGINS = ("id", "sisuserid", "sisloginid", "idnumber", "username", "emailaddress")
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \(\d+\)")
_CANVAS_TOTAL = re.compile("(Current|Final) (Score|Points|Grade)|Override (Score|Grade)")
_MOODLE_ITEM = re.compile(r"(?:[^:]+: )?(.*) \((Real|Percentage|Letter|Feedback)\)")
_PARTICIPANT = re.compile(r"\D+(\d+)")
_PLAIN_NUMBER = re.compile(r"-?[\d.,]*")


@dataclass
class _Layout:
    students: list[Row]
    kept: list[int]
    """The columns to write."""
    marks: int
    """The column to fill in."""
    out_of: float | None = None
    platform: Platform = ""
    ids: tuple[str, ...] = ()
    """What that platform's download calls each of the students."""


class LmsGradebook:
    def __init__(self, path: Path, column: str | None, students: list[Student], points: float):
        text = re.sub(r"\Asep=.\n", "", read_text(path, MOST_ROSTER_BYTES))  # a hint for Excel
        delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
        try:
            rows = list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))
            self._rows = [[cell.strip(" ") for cell in row] for row in rows if "".join(row).strip()]
            self._layout = _read_layout(self._rows, column, points)
        except (csv.Error, ReducelabError) as error:
            raise ReducelabError(f"{path}: {error}") from None
        self._notes = []
        title, out_of = self._rows[0][self._layout.marks], self._layout.out_of
        if out_of and out_of != points:
            self._notes.append(f"{title} is out of {out_of:g}, so marks are scaled to that.")
        if self._layout.platform == "canvas" and not _CANVAS_ASSIGNMENT.fullmatch(title):
            self._notes.append(f"The roster has no {title!r}, so Canvas will offer to create it.")
        self._row_of = self._match(students)
        if not self._row_of:
            hidden = students[0].platform == "anonymous"
            advice = (
                "Canvas imports no marks for an anonymous assignment, so leave out --roster"
                if hidden
                else "export the roster from the course and assignment that you downloaded"
            )
            raise ReducelabError(f"{path} has none of the students who handed in; {advice}")

    def with_aliases(self, student: Student) -> Student:
        cells = zip(map(_key, self._rows[0]), self._row_of.get(student, []), strict=False)
        return replace(student, aliases=tuple(cell for key, cell in cells if key in _LOGINS))

    def add(self, graded: Graded) -> None:
        row, layout = self._row_of.get(graded.student), self._layout
        if row is None or graded.refusal:
            return
        if row[layout.marks].upper() == "EX":
            self._notes.append(f"{graded.student.name} is excused, and stays so.")
            return
        scale = layout.out_of / graded.max_score if layout.out_of and graded.max_score else 1
        row[layout.marks] = f"{graded.score * scale:.2f}"

    def text(self) -> str:
        rows = ([_escaped(row[column]) for column in self._layout.kept] for row in self._rows)
        # Excel reads UTF-8 only after this mark, but it would hide Canvas's LastName header.
        return "\ufeff" * (self._rows[0][0] != "LastName") + to_csv(rows)

    def notes(self) -> list[str]:
        return self._notes

    def _match(self, students: list[Student]) -> dict[Student, Row]:
        """By the download's id, or else by a name or a login that only one row has."""
        layout = self._layout
        by_id = {id_: {index} for index, id_ in enumerate(layout.ids)}
        by_name: dict[str, set[int]] = defaultdict(set)
        header = list(map(_key, self._rows[0]))
        for index, row in enumerate(layout.students):
            for name in _names(dict(zip(header, row, strict=True))):
                by_name[_key(name)].add(index)
        by_name.pop("", None)
        claims: dict[int, list[Student]] = defaultdict(list)
        for student in students:
            if student.platform and student.platform == layout.platform:
                found = by_id.get(student.id, set())
            else:
                name = student.name.removesuffix(f" ({student.id})")
                found = by_name[_key(student.id if student.platform == "blackboard" else name)]
            if len(found) == 1:
                claims[min(found)].append(student)
            else:
                problem = "fits several rows of" if found else "is not in"
                self._notes.append(f"{student.name} {problem} the roster; enter that mark by hand.")
        for rivals in (each for each in claims.values() if len(each) > 1):
            names = " and ".join(each.name for each in rivals)
            self._notes.append(f"{names} fit one row of the roster; enter that mark by hand.")
        if absent := len(layout.students) - len(claims):
            self._notes.append(f"Rows with no submission are left as they were: {absent:,}.")
        return {each[0]: layout.students[i] for i, each in claims.items() if len(each) == 1}


def _read_layout(rows: list[Row], column: str | None, points: float) -> _Layout:
    header = rows[0] if rows else []
    for number, row in enumerate(rows, 1):
        if any(row[len(header) :]):
            raise ReducelabError(f"row {number} is longer than the header; export it again")
        row[:] = (row + [""] * len(header))[: len(header)]
    keys = list(map(_key, header))
    if "section" in keys and (keys[:2] == ["student", "id"] or keys[1:3] == ["firstname", "id"]):
        return _canvas(rows, keys, column, points)
    if "firstname" in keys and any(map(_MOODLE_ITEM.fullmatch, header)):
        return _moodle_gradebook(rows, column)
    if len(header) > 4 and rows[1:] and all(_PARTICIPANT.fullmatch(row[0]) for row in rows[1:]):
        return _moodle_worksheet(rows, keys, column)
    raise ReducelabError(
        "its first row is not that of Canvas's gradebook export, Moodle's grading worksheet "
        "or Moodle's grade export in English; export it again as CSV"
    )


def _canvas(rows: list[Row], keys: Row, column: str | None, points: float) -> _Layout:
    header, ids = rows[0], keys.index("id")
    if not any("Points Possible" in row[0] for row in rows):
        rows.insert(1, ["Points Possible", *[""] * (len(header) - 1)])
    possible = next(row for row in rows if "Points Possible" in row[0])
    students = [row for row in rows[1:] if row[ids]]
    for row in students:
        row[ids] = row[ids].removesuffix(".0")  # as pandas saves a column that has blanks
    titles = {
        index: found[1]
        for index, title in enumerate(header)
        if (found := _CANVAS_ASSIGNMENT.fullmatch(title)) and "read only" not in possible[index]
    }
    if column and not _called(column, titles, header) and not _CANVAS_TOTAL.search(column):
        titles[len(header)] = column
        for row in rows:
            row.append(column if row is header else f"{points:g}" if row is possible else "")
    marks = _choose(column, titles, header, students)
    kept = [*range(keys.index("section") + 1), marks]
    out_of = _number(possible[marks])
    return _Layout(students, kept, marks, out_of, "canvas", tuple(row[ids] for row in students))


def _moodle_gradebook(rows: list[Row], column: str | None) -> _Layout:
    items = {
        i: found for i, title in enumerate(rows[0]) if (found := _MOODLE_ITEM.fullmatch(title))
    }
    titles = {i: x[1] for i, x in items.items() if x[2] == "Real" and not x[1].endswith(" total")}
    marks = _choose(column, titles, rows[0], rows[1:])
    return _Layout(
        rows[1:], [i for i in range(len(rows[0])) if i == marks or i not in items], marks
    )


def _moodle_worksheet(rows: list[Row], keys: Row, column: str | None) -> _Layout:
    title = "grade" if "grade" in keys else _key(column or "")
    if not title or title not in keys[:-1]:
        raise ReducelabError("it has no column called Grade; name that one with --column")
    marks = keys.index(title)
    if not (out_of := _number(rows[1][marks + 1])):
        raise ReducelabError("it has no maximum grade; have Moodle grade the assignment in points")
    kept = [i for i, key in enumerate(keys) if key not in ("onlinetext", "feedbackcomments")]
    ids = tuple(_PARTICIPANT.sub(r"\1", row[0]) for row in rows[1:])
    return _Layout(rows[1:], kept, marks, out_of, "moodle", ids)


def _called(column: str, titles: dict[int, str], header: Row) -> list[int]:
    exact = [index for index in titles if column in (titles[index], header[index])]
    return exact or [i for i in titles if _key(column) in (_key(titles[i]), _key(header[i]))]


def _choose(column: str | None, titles: dict[int, str], header: Row, students: list[Row]) -> int:
    """Unasked, only a lone assignment that has no marks yet."""
    found = _called(column, titles, header) if column else list(titles)
    if len(found) == 1 and (column or all(row[found[0]] in ("", "-") for row in students)):
        return found[0]
    choices = ", ".join(repr(header[index]) for index in found or titles) or "it has none yet"
    raise ReducelabError(f"say which assignment to fill in, with --column: {choices}")


def _names(cells: dict[str, str]) -> Iterable[str]:
    """All that a student's folder might be called."""

    def cell(keys: Iterable[str]) -> str:
        return next((cells[key] for key in keys if key in cells), "")

    last, _, first = cell(_NAMES).partition(",")
    for one, other in (first, last), (cell(_FIRST_NAMES), cell(_LAST_NAMES)):
        yield from (one + other, other + one)
    for login in (cells.get(key, "") for key in _LOGINS):
        yield from (login, login.partition("@")[0])


def _key(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _number(cell: str) -> float | None:
    """As Canvas reads one: the last comma or full stop is the decimal point."""
    if not re.fullmatch(r"\d[\d.,]*", cell):
        return None
    *whole, last = re.split("[.,]", cell)
    return float(f"{''.join(whole)}.{last}" if whole else last)


def _escaped(cell: str) -> str:
    """Moodle's `-` for no mark, and negative marks, must come back as they went."""
    return cell if _PLAIN_NUMBER.fullmatch(cell) else "\n".join(map(as_text, cell.split("\n")))
