"""Downloads from Canvas, Moodle and Blackboard, and the rosters that go back to them."""

import csv
import io
from pathlib import Path

import pytest

from reducelab.classroom.roster import find_students
from tests.classroom.samples import solved, started, write

FILE = "04_sequential.cu"
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Notes,Lab 0 (70),Lab 1 (71),Current Score
,,,,,,,Manual Posting,
    Points Possible,,,,,,5.00,25.00,(read only)
"Lee, Kim",1001,s1,klee,A,,4.00,,80.00
"Lee, Kim",1002,s2,klee2,A,,,,
"=1+1, Zoë",1003,s3,zoe,A,,,,
"Away, Al",1004,s4,al,A,,,7.00,
"Ill, Ida",1005,s5,ida,A,,,EX,
"""
WORKSHEET = """\
Identifier,"Full name",Status,Grade,"Maximum Grade","Last modified (grade)","Feedback comments"
"Participant 7","Di Wu",Submitted,,100.00,-,old
"Participant 8","Di Wu",Submitted,,100.00,-,
"""
MOODLE = """\
"First name","Last name","Email address","Assignment: Lab 1 (Real)","Course total (Real)"
Di,Wu,di@example.org,-,-
Jo,Doe,jo@example.org,-,-
Jo,Doe,jo2@example.org,-,-
"""


@pytest.fixture
def fill(cli, tmp_path):
    def run(roster, files, *words):
        write(tmp_path, {"export.csv": roster} | {f"class/{n}": t for n, t in files.items()})
        return cli(
            "grade", "class", "--only", "4", "--roster", "export.csv", "--csv", "up.csv", *words
        )

    return run


def uploaded():
    return list(csv.reader(io.StringIO(Path("up.csv").read_text("utf-8-sig"))))


def as_european_excel(text):
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(csv.reader(io.StringIO(text)))
    return "\ufeffsep=;\r\n" + saved.getvalue().replace("25.00", "25,00")


@pytest.mark.parametrize("saved", [str, as_european_excel])
def test_canvas_gets_one_column_by_id_scaled_to_its_points(fill, saved):
    files = {
        f"leekim_1001_5001_{FILE}": started("4"),
        f"leekim_LATE_1002_5002_{FILE}": solved("4"),
        f"zoe/{FILE}": solved("4"),
        f"illida_1005_5003_{FILE}": solved("4"),
        f"gone_1999_5004_{FILE}": solved("4"),
    }
    done = fill(saved(CANVAS), files, "--column", "lab 1")
    header, _, possible, *students = uploaded()
    assert header == ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Lab 1 (71)"]
    assert possible[0] == "Points Possible"
    assert [row[-1] for row in students] == ["0.00", "25.00", "25.00", "7.00", "EX"]
    assert students[2][0] == "'=1+1, Zoë"
    assert "gone is not in the roster" in done.err
    assert "leekim (1002) (late)" in done.out


def test_canvas_gets_a_new_assignment_with_its_points(fill):
    fill(CANVAS, {f"leekim_1001_5001_{FILE}": solved("4")}, "--column", "Lab 2")
    assert [row[-1] for row in uploaded()][:5] == ["Lab 2", "", "10", "10.00", ""]


def test_moodles_worksheet_is_filled_by_participant(fill):
    fill(WORKSHEET, {f"Di Wu_8_assignsubmission_file/{FILE}": solved("4")})
    assert [row[3:] for row in uploaded()[1:]] == [["", "100.00", "-"], ["100.00", "100.00", "-"]]


def test_moodles_gradebook_is_filled_by_name_and_namesakes_are_not_guessed(fill):
    names = ["Di Wu_8", "Jo Doe_9"]
    done = fill(MOODLE, {f"{name}_assignsubmission_file_/{FILE}": solved("4") for name in names})
    assert [row[3:] for row in uploaded()[1:]] == [["10.00"], ["-"], ["-"]]
    assert "Jo Doe fits several rows" in done.err


@pytest.mark.parametrize(
    ("roster", "name", "words", "cause"),
    [
        (CANVAS, "leekim_1001_5001_", [], "--column: 'Lab 0 (70)', 'Lab 1 (71)'"),
        (CANVAS, "anon_a1B2c_5001_", ["--column", "Lab 1"], "anonymous"),
        (WORKSHEET, "Di Wu_99_assignsubmission_file_", [], "none of the students"),
        ("name,mark\nann,1\n", "ann/", [], "first row"),
        ("", "ann/", [], "first row"),
        (CANVAS, "ann/", ["--csv", "export.csv"], "a new file"),
    ],
)
def test_a_roster_that_does_not_fit_is_refused_at_once(fill, roster, name, words, cause):
    assert cause in fill(roster, {name + FILE: ""}, *words).complaint
    assert sorted(path.name for path in Path().iterdir()) == ["class", "export.csv"]


def test_an_anonymous_download_is_a_student_for_each_id(tmp_path):
    names = ["anon_a1B2c_501_a.zip", "anon_a1B2c_502_b.zip", "LATE_anon_12345_503_a.cu"]
    students, _ = find_students(write(tmp_path, dict.fromkeys([*names, "anon_Zz9_text.html"], "")))
    assert [(each.id, each.late, len(each.paths)) for each in students] == [
        ("12345", True, 1),
        ("a1B2c", False, 2),
        ("Zz9", False, 1),
    ]


def test_blackboards_usernames_are_the_ids(tmp_path):
    attempt = "lab_1_{}_attempt_2026-10-01-10-11-12{}".format
    write(tmp_path, {attempt("j_doe", ".txt"): "Name: Jo Doe (j_doe)\r\nAssignment: lab_1"})
    assert [(each.id, each.paths) for each in find_students(tmp_path)[0]] == [("j_doe", ())]
    write(tmp_path, {attempt("a_wu", f"_{FILE}"): ""})
    assert [each.id for each in find_students(tmp_path)[0]] == ["a_wu", "j_doe"]
