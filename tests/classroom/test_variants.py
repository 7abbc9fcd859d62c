"""Each student's own variant: handed out, checked, rebuilt by the grader, and not to be shared."""

import json
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reducelab
from reducelab.classroom.exercise import Handed
from reducelab.classroom.variants import choices_for, class_code, handed_to, personal, variant
from tests.classroom.samples import PACK, solved, write
from tests.classroom.test_earned_marks import pasted

FILE = "04_sequential.cu"
SEED = ("--seed", "spring term")


def init(cli, folder, student, *more):
    assert cli("exercise", "init", folder, "--student", student, *SEED, *more).status == 0


def graded(cli, *more):
    done = cli("grade", "class", "--json", *SEED, *more).json
    scores = {each["name"]: each["score"] for each in done["students"]}
    return scores, [(each["name"], each["note"]) for each in done["copies"]]


@pytest.mark.parametrize("exercise", PACK.exercises, ids=lambda each: each.stem)
def test_a_variant_has_its_own_solution_and_not_the_public_one(exercise):
    """One variant each. `reducelab exercise verify --variants` tries them all."""
    choices = choices_for(PACK, exercise)
    own = variant(exercise, choices[5 * exercise.number % len(choices)])
    assert pasted(own, PACK.solution(own)).passed
    assert not pasted(own, PACK.solution(exercise)).passed


@given(st.text("abc 12.@", min_size=1).filter(str.strip), st.text(max_size=9))
def test_a_handout_says_whose_it_is(student, seed):
    handed = handed_to(student, seed)
    assert handed == handed_to(f" {student.upper()}", seed) != handed_to(student, seed + "x")
    assert Handed.read(personal(PACK.only("4"), handed).exercises[0].handout("")) == handed


def test_the_grader_rebuilds_each_variant_and_finds_copies(cli, tmp_path):
    init(cli, "class/ann", "ann", "--solutions")
    init(cli, "class/bo", "bo", "--solutions", "--notebook")
    for name in "cy", "di":
        init(cli, f"class/{name}", name)
    shutil.copy(f"class/ann/{FILE}", "class/cy")
    own = Path("class/di", FILE).read_text()
    heading = own[: own.index("\n", own.index("// reducelab:"))]
    write(tmp_path, {f"class/di/{FILE}": f"{heading}\n{PACK.solution(PACK.find('4'))}"})
    write(tmp_path, {f"class/ed/{FILE}": solved("4")})
    shutil.copytree("class/ann", "class/flo")
    cli("exercise", "init", "class/gus", "--edition", "1", "--solutions")

    scores, copies = graded(cli, "--only", "4", "--csv", "marks.csv")
    assert scores.pop("di") <= 2
    assert scores == {"ann": 10, "bo": 10, "cy": 0, "ed": 0, "flo": 10, "gus": None}
    assert ("flo", "these files were handed to ann") in copies
    assert "ann, flo all handed in ann's variant" in Path("marks.csv").read_text("utf-8")
    assert "was handed to ann" in Path("feedback/cy.txt").read_text()
    assert "practice" not in Path("feedback/ann.txt").read_text()
    shutil.rmtree("class/ed")
    assert "--seed" in cli("grade", "class", "--seed", "another").complaint


def test_long_answers_that_differ_only_in_names_are_listed(cli):
    for name in "ann", "bo", "cy":
        init(cli, f"class/{name}", name, "--solutions")
    for name in "ann", "bo":
        path = Path("class", name, "14_shuffle.cu")
        path.write_text(path.read_text().replace("mine", name).replace("gap /= 2", "gap >>= 1"))
    assert graded(cli, "--only", "14")[1] == [
        ("cy", "the public solution, names apart: 14_shuffle"),
        ("ann", "14_shuffle: ann, bo have the same code, names apart"),
        ("bo", "14_shuffle: ann, bo have the same code, names apart"),
    ]


def test_a_student_checks_their_variant_without_the_seed(cli, monkeypatch):
    init(cli, "lab", "Ann@example.edu", "--solutions")
    assert not any(SEED[1] in p.read_text() for p in Path("lab").rglob("*") if p.is_file())
    code = Path("lab", FILE).read_text()
    assert reducelab.exercise(4, code).ok
    assert "another folder" in cli("exercise", "init", "lab", "--student", "bo").complaint
    monkeypatch.chdir("lab")
    assert cli("exercise", "check", "4").status == 0
    shutil.rmtree(".reducelab")
    Path(FILE).unlink()
    cli("exercise", "init", ".")
    assert Handed.read(Path(FILE).read_text()) == Handed.read(code)


def test_a_class_code_gives_the_variant_but_not_its_model_answers(cli):
    code = class_code(SEED[1])
    assert code in cli("exercise", "init", "given", "--student", "ann", *SEED).err
    cli("exercise", "init", "own", "--student", "ann", "--class-code", code.upper())
    assert Path("own", FILE).read_text() == Path("given", FILE).read_text()
    Path("own", FILE).unlink()
    for words in (
        ["own"],
        ["own", "--student", "ann", "--class-code", code],
        ["new", "--student", "ann", "--seed", code],
        ["new", "--student", "ann"],
    ):
        assert cli("exercise", "init", *words, "--solutions").complaint
    assert not Path("own", FILE).exists()
    assert "class code" in cli("exercise", "gradescope", "bundle.zip", "--seed", code).complaint


def test_gradescope_holds_a_student_to_their_own_variant(cli, tmp_path):
    cli("exercise", "gradescope", "bundle.zip", *SEED)
    assert b"'--seed=spring term'" in zipfile.ZipFile("bundle.zip").read("run_autograder")
    init(cli, "root/submission", "ann", "--solutions")
    for email, score in ("Ann@example.edu", 10), ("ann.other@example.edu", 0):
        write(
            tmp_path, {"root/submission_metadata.json": json.dumps({"users": [{"email": email}]})}
        )
        cli("grade", "root/submission", "--only", "4", "--gradescope", "results.json", *SEED)
        assert json.loads(Path("results.json").read_text())["score"] == score


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--seed", "x"], "--student"),
        (["--student", "a\\"], "ID cannot be"),
        (["--student", "ann", "--class-code", "12345678-abc"], "not a class code"),
        (["--student", ""], "ID cannot be"),
        (["--student", "ann", "--edition", "1"], "no variants"),
    ],
)
def test_bad_usage_is_named(cli, words, cause):
    assert cause in cli("exercise", "init", "lab", *words).complaint
    assert not Path("lab").exists()


def test_the_public_solution_earns_nothing_in_a_variant():
    public = PACK.find("dot_product")
    own = replace(variant(public, choices_for(PACK, public)[0]), handed=handed_to("ann", "x"))
    mark = pasted(own, PACK.solution(public))
    assert (mark.status, mark.score(own)) == ("copied", 0)


def test_a_roster_says_which_login_a_download_belongs_to(cli, tmp_path):
    """Kim's file has lost its heading, and Max handed in Jo's."""
    for login in "klee", "jdoe":
        init(cli, login, login, "--solutions")
    kims, jos = Path("klee", FILE).read_text(), Path("jdoe", FILE).read_text()
    roster = "Student,ID,SIS Login ID,Section,Lab (7)\nKim,11,klee,A,\nJo,12,jdoe,A,\nMax,13,mx,A,"
    files = {
        f"class/kim_11_501_{FILE}": kims[kims.index("// reducelab:") :],
        f"class/jo_12_502_{FILE}": jos,
        f"class/max_13_503_{FILE}": jos,
    }
    write(tmp_path, files | {"export.csv": roster})
    scores, copies = graded(cli, "--only", "4", "--roster", "export.csv", "--csv", "up.csv")
    assert scores["kim"] == 10
    assert [name for name, said in copies if "were handed to" in said] == ["max"]
    assert not any("were handed to" in said for _, said in graded(cli, "--only", "4")[1])
