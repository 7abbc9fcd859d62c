"""Finding students, and their files, in what really arrives."""

import stat
import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.classroom import gathering
from reducelab.classroom.gathering import gather
from reducelab.classroom.mark import MarkRequest
from reducelab.classroom.matching import exercise_for, match
from reducelab.classroom.roster import find_students
from tests.classroom.samples import PACK, write, zipped

FILE = "04_sequential.cu"


def answer(folder, files):
    """The code or the mark for exercise 4, and the notes."""
    answers, notes, _ = match(gather([write(folder, files)]), PACK)
    work = answers[3].work
    return work.code if isinstance(work, MarkRequest) else work, notes


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("04_SEQUENTIAL.CU", 4),
        ("04_sequential (1).cu", 4),
        ("Copy of 4-Sequential.cu.txt", 4),
        ("ex04.cu", 4),
        ("04_sequential_2026_0102_final.cu", 4),
        ("firstadd.cu", 6),
        ("welford_LATE_1234_56789_14_shuffle-1.cu", 14),
        ("13_absent_lane_shuffle.cu", 13),
        ("Welford lab_jo_attempt_2026-10-01-10-11-12_ex4.cu", 4),
        ("04_sequential_attempt_2.cu", 4),
        ("reshuffled.cu", None),
        ("shuffle.cuh", None),
        ("04_sequential.cu.1.bak", None),
    ],
)
def test_a_files_name_says_which_exercise_it_is(name, number):
    assert getattr(exercise_for(name, PACK), "number", None) == number


def test_students_are_found_under_every_kind_of_name(tmp_path):
    names = [
        *("ann/x.cu", "ann.zip", "Bo.ZIP", "李雷/x.cu", "Zoe\u0308/x.cu", "tarred.tar.gz"),
        *("leekim_1001_5001_01_first_tree.cu", "leekim_1001_5002_03_strided.cu"),
        *("leekim_LATE_1002_5003_lab.zip", "Di Wu_7_assignsubmission_file_/x.cu"),
        *("cs_101_2026_eve.zip", "cs_101_2026_fay.zip"),
        *(f"Lab 1_j_doe_attempt_2026-10-01-10-11-12{end}" for end in (".txt", "_a.cu", "_b.zip")),
        *("__MACOSX/ann/._x.cu", ".DS_Store", "index.html", "stray.cu", "feedback/ann.txt"),
    ]
    write(tmp_path, dict.fromkeys(names, ""))
    students, unowned = find_students(tmp_path, skip=[tmp_path / "feedback"])
    assert {each.name: len(each.paths) for each in students} == {
        **{"ann": 2, "Bo": 1, "李雷": 1, "Zo\u00eb": 1, "tarred": 1, "Di Wu": 1, "Lab 1_j_doe": 2},
        **{"leekim (1001)": 2, "leekim (1002)": 1, "cs_101_2026_eve": 1, "cs_101_2026_fay": 1},
    }
    assert unowned == ["index.html", "stray.cu"]


def test_a_file_is_found_in_nested_folders_and_zips_among_clutter(tmp_path):
    inner = zipped({f"lab\\{FILE}": "mine", f"__MACOSX/lab/._{FILE}": "x", f".old/{FILE}": "y"})
    assert answer(tmp_path, {"a/b/outer.zip": zipped({"inner.zip": inner})}) == (b"mine", [])


def test_two_candidates_are_reported_unless_they_are_the_same(tmp_path):
    assert answer(tmp_path, {FILE: "a\n", f"old/{FILE}": "a\r\n"})[0] == b"a\n"
    mark, _ = answer(tmp_path, {"04_sequential (1).cu": "b"})
    assert mark.status == "ambiguous"
    assert "04_sequential (1).cu" in mark.message


def test_one_name_twice_in_a_zip_is_two_candidates(tmp_path):
    mark, _ = answer(tmp_path, {"a.zip": zipped({FILE: "a", f"../{FILE}": "b"})})
    assert mark.status == "ambiguous"


def test_a_zip_writes_nothing(tmp_path):
    names = [f"../../{FILE}", f"{tmp_path}/escaped.h"]
    assert answer(tmp_path / "a/b", {"z.zip": zipped(dict.fromkeys(names, "x"))})[0] == b"x"
    assert [path.name for path in tmp_path.rglob("*.*")] == ["z.zip"]


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege there")
def test_links_are_not_followed(tmp_path):
    write(tmp_path, {f"other/{FILE}": "theirs", "other/h.h": "theirs", "me/keep": ""})
    for link, target in (FILE, f"other/{FILE}"), ("h.h", "other/h.h"), ("folder", "other"):
        (tmp_path / "me" / link).symlink_to(tmp_path / target)
    link = zipfile.ZipInfo("zipped.h")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    files = gather([write(tmp_path / "me", {"z.zip": zipped({link: "../other/h.h"})})])
    assert not files.read
    assert list(files.unread.values()) == ["is a link, and links are not followed"] * 4


def encrypted():
    data = bytearray(zipped({FILE: "x"}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


def nested(depth):
    return zipped({"z.zip": nested(depth - 1)} if depth else {FILE: "x"})


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: b"not a zip", "damaged"),
        (lambda: zipped({FILE: "abc"}, zipfile.ZIP_STORED).replace(b"abc", b"abd"), "damaged"),
        (encrypted, "encrypted"),
        (lambda: zipped({FILE: "x"}, zipfile.ZIP_BZIP2), "unusual method"),
        (lambda: zipped({FILE: bytes(2**22)}), "larger than 2 MiB"),
        (lambda: zipped({f"{k}.h": bytes(2**21) for k in range(9)}), "limit of 16 MiB"),
        (lambda: zipped(dict.fromkeys(map(str, range(101)), "")), "more than 100 files"),
        (lambda: nested(4), "inside 3 other zips"),
    ],
)
def test_a_bad_zip_is_reported(make, words, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "MOST_ENTRIES", 100)
    (reason,) = gather([write(tmp_path, {"z.zip": make()})]).unread.values()
    assert words in reason


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=4))
def test_no_damage_to_a_zip_raises_or_changes_the_code(tmp_path, damage):
    data = bytearray(zipped({FILE: "some code " * 5}))
    for place, byte in damage:
        data[place % len(data)] = byte
    files = gather([write(tmp_path, {"z.zip": bytes(data)})])
    assert all((b"some code " * 5).startswith(code) for code in files.read.values())
