"""A student's exercise folder. Nothing here ever writes over a student's file.

04_sequential.cu         the student's work
04_sequential.cu.1.bak   what `reset` put aside
.reducelab/state.json    {"format": 1, "pack": NAME, "hints": {EXERCISE: how many are shown}}
.reducelab/pack/         an instructor's pack without its solutions; absent for the built-in one
"""

import itertools
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from reducelab.classroom.gathering import gather
from reducelab.classroom.matching import Answer, exercise_for, match
from reducelab.classroom.pack import BUILT_IN, Exercise, Pack, load_pack
from reducelab.classroom.roster import one_student
from reducelab.errors import ReducelabError
from reducelab.files import write_file
from reducelab.validation import Count

FORMAT = 1
STATE = Path(".reducelab", "state.json")
OWN_PACK = Path(".reducelab", "pack")


class _State(msgspec.Struct):
    format: int
    hints: dict[str, Count] = {}


@dataclass
class Folder:
    path: Path
    pack: Pack
    hints_shown: dict[str, int]

    def answers(self) -> list[Answer]:
        """Found just as the grader will find them."""
        return match(gather(one_student(self.path).paths), self.pack)[0]

    def file_of(self, exercise: Exercise) -> Path:
        """Its usual path, unless the student or an earlier version has moved or renamed it."""
        usual = self.path / exercise.file_name
        others = (path for path in self._sources if exercise_for(path.name, self.pack) == exercise)
        return usual if usual.exists() else next(others, usual)

    @cached_property
    def _sources(self) -> list[Path]:
        """At any depth, as the grader looks, but not in zips."""
        found = (self.path / name for name in gather(one_student(self.path).paths).read)
        return sorted(path for path in found if path.is_file())

    def next_hint(self, exercise: Exercise) -> tuple[str, ...]:
        """The hints so far, with one more if any is left."""
        count = min(self.hints_shown.get(exercise.name, 0) + 1, len(exercise.hints))
        self.hints_shown[exercise.name] = count
        self.save()
        return exercise.hints[:count]

    def reset(self, exercise: Exercise) -> Path | None:
        """Put the starter back. Returns the copy of what was there, if that was anything else."""
        path, starter = self.file_of(exercise), exercise.handout(exercise.starter).encode()
        copy = None
        if path.exists() and (work := path.read_bytes()) != starter:
            copy = next(each for each in _copy_names(path) if _create(each, work))
        write_file(path, starter)
        return copy

    def save(self) -> None:
        state = {"format": FORMAT, "pack": self.pack.name, "hints": self.hints_shown}
        write_file(self.path / STATE, json.dumps(state, indent=2) + "\n")


def open_folder(start: Path) -> Folder:
    """The exercise folder that `start` is in."""
    for path in (start, *start.parents):
        if (path / STATE).is_file():
            hints = _read_hints(path / STATE)
            return Folder(
                path, load_pack(path / OWN_PACK if (path / OWN_PACK).is_dir() else None), hints
            )
    raise ReducelabError(
        "this is not an exercise folder; go to yours, or run `reducelab exercise init DIR`"
    )


def init_folder(path: Path, pack: Pack | None, *, solutions: bool = False) -> tuple[int, int]:
    """Write the exercises that are not there yet. Returns how many were written, and kept."""
    folder = Folder(path, pack or load_pack(), {})
    if (path / STATE).is_file():
        folder = open_folder(path)
        if pack and pack.name != folder.pack.name:
            raise ReducelabError(
                f"{path} holds the exercises of {folder.pack.name!r}; choose another folder"
            )
        folder.pack = pack or folder.pack
    exercises = folder.pack.exercises
    codes = [folder.pack.solution(each) if solutions else each.starter for each in exercises]
    (path / STATE).parent.mkdir(parents=True, exist_ok=True)
    if pack and pack.path != BUILT_IN:
        files = pack.files(solutions=False)
        shutil.rmtree(path / OWN_PACK, ignore_errors=True)
        write_new_files(path / OWN_PACK, files)
    folder.save()
    written = sum(
        _create(folder.file_of(exercise), exercise.handout(code).encode())
        for exercise, code in zip(exercises, codes, strict=True)
    )
    return written, len(exercises) - written


def write_new_files(folder: Path, files: dict[str, bytes]) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise ReducelabError(f"{folder} is not empty; choose a new folder")
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        _create(folder / name, data)


def _create(path: Path, data: bytes) -> bool:
    """Whether it was written, which it is only if nothing has that name."""
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        return False
    return True


def _copy_names(path: Path) -> Iterator[Path]:
    return (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))


def _read_hints(path: Path) -> dict[str, int]:
    try:
        state = msgspec.convert(json.loads(path.read_bytes()), _State)
    except ValueError as error:
        raise ReducelabError(
            f"{path} is damaged ({error}); delete it and run `reducelab exercise init .` "
            "(your work is kept)"
        ) from None
    if state.format > FORMAT:
        raise ReducelabError(f"{path} was written by a later reducelab; upgrade this one")
    return state.hints
