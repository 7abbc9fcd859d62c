"""Decide which of a student's files answers which exercise."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from reducelab.classroom.gathering import HEADER_SUFFIXES, KERNEL_SUFFIXES, Files
from reducelab.classroom.mark import Mark, MarkRequest
from reducelab.classroom.pack import Exercise, Pack
from reducelab.compiler.files import decode
from reducelab.errors import ReducelabError

MOST_NAMED = 10

Helpers = dict[PurePosixPath, str]
"""A student's source files that answer no exercise, and so may be included."""

# What Blackboard, Canvas and Moodle put before the name of a file or a folder.
DOWNLOAD_PREFIX = re.compile(
    r"(?P<name>.+?(?=_attempt_)|\D.*?)_(?:attempt_\d{4}(?:-\d\d){5}_|"
    r"(?:late_)?(?P<id>\d{3,}|\d+(?=_assignsubmission))_"
    r"(?:\d{3,}_|(?P<moodle>assignsubmission)_[a-z]+_?))",
    re.IGNORECASE,
)
_NUMBER_ALONE = re.compile(r"(?:ex|exercise)?[ _-]?0*(\d{1,2})")


@dataclass(frozen=True)
class Answer:
    """What a student gave for one exercise: a job to judge, or else its mark already."""

    exercise: Exercise
    path: str
    work: MarkRequest | Mark


def exercise_for(file_name: str, pack: Pack) -> Exercise | None:
    """The one that a name such as `04_sequential.cu` or `Copy of Sequential (1).CU` means."""
    name = unicodedata.normalize("NFKC", _own_name(file_name)).lower()
    if not name.endswith(KERNEL_SUFFIXES):
        return None
    stem = name.removesuffix(".txt").removesuffix(".cu")
    if alone := _NUMBER_ALONE.fullmatch(stem):
        return next((each for each in pack.exercises if each.number == int(alone[1])), None)
    # With the right number beats without it, and then the longest name wins.
    ranked = []
    for exercise in pack.exercises:
        words = "[ _-]?".join(exercise.name.split("_"))
        number = rf"(?<!\d)(0?{exercise.number}[ ._-]*)?"
        if found := re.search(rf"{number}(?<![a-z]){words}(?![a-z])", stem):
            ranked.append((bool(found[1]), len(exercise.name), -exercise.number, exercise))
    return max(ranked)[-1] if ranked else None


def match(files: Files, pack: Pack) -> tuple[list[Answer], list[str]]:
    """An answer for each of the pack's exercises, and notes on the files that were not used."""
    candidates: dict[int, list[PurePosixPath]] = defaultdict(list)
    spare = []
    for path in sorted([*files.read, *files.unread]):
        if exercise := exercise_for(path.name, pack):
            candidates[exercise.number].append(path)
        else:
            spare.append(path)
    helpers = {path: text_of(files.read[path]) for path in spare if path in files.read}
    answers = [_answer(each, candidates[each.number], files, helpers) for each in pack.exercises]
    notes = [f"{path} {files.unread[path]}" for path in spare if path in files.unread]
    notes += [
        f"{path} has no exercise's name, so it was not graded"
        for path in helpers
        if not path.name.lower().endswith(HEADER_SUFFIXES)
    ]
    return answers, _first_few(notes)


def text_of(data: bytes) -> str:
    """Empty for a file that is not text. The judge says so if that matters."""
    try:
        return decode(data, Path())
    except ReducelabError:
        return ""


def _answer(
    exercise: Exercise, paths: list[PurePosixPath], files: Files, helpers: Helpers
) -> Answer:
    if not paths:
        return Answer(exercise, "", Mark("missing", f"There is no {exercise.file_name}."))
    if unread := [path for path in paths if path in files.unread]:
        message = f"{unread[0]} {files.unread[unread[0]]}."
        return Answer(exercise, str(unread[0]), Mark("unreadable", message))
    texts = {text_of(files.read[path]) for path in paths}
    if len(texts) > 1:
        names = ", ".join(_first_few([str(path) for path in paths]))
        message = f"These differ, and any could be the answer: {names}. Keep one."
        return Answer(exercise, "", Mark("ambiguous", message))
    headers = _headers(paths[0], helpers) if "include" in texts.pop() else ()
    return Answer(exercise, str(paths[0]), MarkRequest(exercise, files.read[paths[0]], headers))


def _headers(path: PurePosixPath, helpers: Helpers) -> tuple[tuple[str, str], ...]:
    """Each by its path from the kernel's file, and by its bare name if that is free."""
    relative = {posixpath.relpath(f"/{p}", f"/{path.parent}"): text for p, text in helpers.items()}
    bare = {_own_name(helper.name): text for helper, text in helpers.items()}
    return tuple((bare | relative).items())


def _own_name(file_name: str) -> str:
    prefix = DOWNLOAD_PREFIX.match(file_name)
    return file_name[prefix.end() :] if prefix else file_name


def _first_few(items: list[str]) -> list[str]:
    rest = len(items) - MOST_NAMED
    return items[:MOST_NAMED] + [f"and {rest:,} more"] * (rest > 0)
