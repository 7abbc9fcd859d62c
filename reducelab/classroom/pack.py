"""A pack of exercises, read from its plain files. The built-in one is in course/."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from reducelab.classroom.budget import MEASURES
from reducelab.classroom.exercise import Exercise, Handed, Shape, side_by_side
from reducelab.classroom.pack_files import (
    ExerciseFile,
    Option,
    PackFile,
    Size,
    amounts,
    limits,
    read_toml,
)
from reducelab.compiler.cpp.launch_line import UNKNOWN
from reducelab.compiler.files import read_text
from reducelab.devices.card import load_card
from reducelab.errors import ReducelabError
from reducelab.sim.outcome import COUNTERS

BUILT_IN = Path(__file__).with_name("course")
FORMAT = 1
RUBRIC = {"answer": 3.0, "safety": 2.0, "technique": 5.0}
MOST_ELEMENTS = 2**22
PRACTICE = "practice"

_FOLDER_NAME = re.compile(r"([0-9]{2})_([a-z][a-z0-9]*(?:_[a-z0-9]+)*)")


@dataclass(frozen=True)
class Pack:
    name: str
    path: Path
    exercises: tuple[Exercise, ...]
    variants: dict[str, tuple[Option, ...]] = field(default_factory=dict)
    practice: tuple[str, ...] = ()
    """The names of its host programs, which students run and nobody grades."""
    handed: Handed | None = None
    """Set if these are one student's variants."""

    @property
    def points(self) -> float:
        return sum(exercise.points for exercise in self.exercises)

    def find(self, name: str) -> Exercise:
        """The exercise that `6`, `first_add`, `First-Add` or `06_first_add.cu` names."""
        wanted = Path(name.strip()).name.lower().removesuffix(".cu").replace("-", "_")
        for each in self.exercises:
            if wanted in (each.name, each.stem, str(each.number), f"{each.number:02}"):
                return each
        for script in self.practice:
            if wanted.removesuffix(".py") in (script[:-3], script[:-3].split("_", 2)[-1]):
                raise ReducelabError(f"that is host code: run `reducelab exec {script}`")
        choices = ", ".join(each.name for each in self.exercises)
        raise ReducelabError(f"there is no exercise {name!r}: choose from {choices}")

    def only(self, names: str | None) -> "Pack":
        """The exercises in a list such as `1-5,argmax`, or all of them."""
        if names is None:
            return self
        numbers: set[int] = set()
        for name in names.split(","):
            span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", name)
            ends = [self.find(end).number for end in (span.groups() if span else [name])]
            numbers.update(range(min(ends), max(ends) + 1))
        chosen = tuple(each for each in self.exercises if each.number in numbers)
        return replace(self, exercises=chosen, practice=())

    def solution(self, exercise: Exercise) -> str:
        return exercise.edited(read_text(self.path / exercise.stem / "solution.cu"))

    def practice_files(self, *, solutions: bool) -> dict[str, str]:
        folder = self.path / PRACTICE / ("solutions" if solutions else "starters")
        return {name: read_text(folder / f"{name}.in") for name in self.practice}

    def files(self, *, solutions: bool) -> dict[str, bytes]:
        """What a copy of the pack consists of, by relative path."""
        each = ["exercise.toml", "starter.cu", *["solution.cu"] * solutions]
        names = ["pack.toml", *(f"{e.stem}/{name}" for e in self.exercises for name in each)]
        names += [f"{e.stem}/{name}" for e in self.exercises for name, _ in e.op_files]
        kinds = ["starters", *["solutions"] * solutions]
        names += [f"{PRACTICE}/{kind}/{name}.in" for kind in kinds for name in self.practice]
        return {name: (self.path / name).read_bytes() for name in names}

    def copy(self, name: str) -> dict[str, bytes]:
        """Its files under a new name, so that the copy cannot take over this pack's folders."""
        settings = read_text(self.path / "pack.toml")
        renamed = settings.replace(f'"{self.name}"', json.dumps(name, ensure_ascii=False), 1)
        return self.files(solutions=True) | {"pack.toml": renamed.encode()}


def load_pack(path: Path | None = None) -> Pack:
    path = path or BUILT_IN
    if not (path / "pack.toml").is_file():
        raise ReducelabError(
            f"{path} is not a pack, since it has no pack.toml; "
            "`reducelab exercise new-pack DIR` starts one"
        )
    toml = path / "pack.toml"
    file = read_toml(toml, PackFile)
    if file.format != FORMAT:
        raise ReducelabError(f"{toml}: format must be {FORMAT}; a later one needs an upgrade")
    budget = amounts(file.budget, MEASURES, f"{toml}, [budget]")
    rubric = RUBRIC | amounts(file.rubric, RUBRIC, f"{toml}, [rubric]")
    folders = [each for each in sorted(path.iterdir()) if each.is_dir() and each.name[0].isalnum()]
    exercises = side_by_side(
        _read_exercise(each, file, budget, rubric) for each in folders if each.name != PRACTICE
    )
    _check_distinct(exercises, path)
    _check_patterns(file, toml)
    practice = sorted(each.stem for each in path.glob(f"{PRACTICE}/starters/*.py.in"))
    return Pack(file.name, path, exercises, file.variants, tuple(practice))


def _check_patterns(file: PackFile, toml: Path) -> None:
    for name, options in file.variants.items():
        for pattern, replacement in (pair for each in options for pair in each.replace):
            try:
                re.sub(pattern, replacement, "")
            except (re.error, IndexError) as error:
                raise ReducelabError(f"{toml}, variants.{name}: {pattern!r}: {error}") from None


def _check_distinct(exercises: Sequence[Exercise], path: Path) -> None:
    if not exercises:
        raise ReducelabError(f"{path} has no exercises; add a folder such as 01_first_tree")
    for key in ("number", "name"):
        values = [getattr(each, key) for each in exercises]
        if twice := [value for value in values if values.count(value) > 1]:
            raise ReducelabError(f"{path} has two exercises with the {key} {twice[0]}; rename one")


def _read_exercise(
    folder: Path, pack: PackFile, budget: dict[str, float], rubric: dict[str, float]
) -> Exercise:
    if not (named := _FOLDER_NAME.fullmatch(folder.name)):
        raise ReducelabError(f"{folder}: name an exercise's folder like 01_first_tree")
    toml = folder / "exercise.toml"
    file = read_toml(toml, ExerciseFile)
    tables = {
        "budget": limits(file.budget, MEASURES, f"{toml}, [budget]"),
        "minimum": limits(file.minimum, COUNTERS, f"{toml}, [minimum]"),
        "keeps": limits(file.keeps, COUNTERS, f"{toml}, [keeps]"),
    }
    own_budget, budget = tables["budget"][0], {} if file.predict else budget
    predict = amounts(dict.fromkeys(file.predict, 0), COUNTERS, f"{toml}, predict")
    if unknown := [name for name in file.varies if not pack.variants.get(name)]:
        raise ReducelabError(f"{toml}: varies names {unknown[0]}, which pack.toml's variants lack")
    exercise = Exercise(
        number=int(named[1]),
        name=named[2],
        title=file.title,
        chapter=file.chapter,
        task=file.task,
        hints=file.hints,
        why=file.why,
        starter=read_text(folder / "starter.cu"),
        starter_fails=file.starter_fails,
        launch_words=file.launch,
        budget=own_budget | {name: budget[name] for name in budget if name not in own_budget},
        minimum=tables["minimum"][0],
        rubric=rubric | amounts(file.rubric, RUBRIC, f"{toml}, [rubric]"),
        dtype=file.dtype,
        accumulator=file.accumulator,
        sizes=tuple(map(_shape, file.sizes)),
        values=file.values,
        measure=_shape(file.measure) if file.measure else None,
        rows_per_block=file.rows_per_block,
        card=file.card,
        pack=pack.name,
        by_improvement=pack.marking == "improvement",
        libraries=pack.libraries if file.libraries is None else file.libraries,
        keeps=tables["keeps"][0],
        predict=tuple(predict),
        op_files=tuple((each.name, read_text(each)) for each in sorted(folder.glob("*.cuh"))),
        formulas=tuple((name, *each) for name in tables for each in tables[name][1].items()),
        varies=file.varies,
    )
    try:
        _check_inputs(exercise)
        _check_launch(exercise)
        return exercise.with_limits_worked_out()
    except ReducelabError as error:
        raise ReducelabError(f"{toml}: {error}") from None


def _shape(size: Size) -> Shape:
    return size if isinstance(size, tuple) else (size,)


def _check_inputs(exercise: Exercise) -> None:
    is_matrix, measure = bool(exercise.rows_per_block), exercise.measure
    if is_matrix and not (exercise.sizes and measure):
        raise ReducelabError("with rows_per_block, give sizes and measure as [rows, columns]")
    if (exercise.launch.computes or exercise.predict) and not measure:
        raise ReducelabError("with computes or predict, give measure: the sizes to count at")
    axes = len(measure) if measure and exercise.launch.computes else 1 + is_matrix
    for key, shapes in (
        ("each of sizes", exercise.sizes),
        ("measure", [measure] if measure else []),
    ):
        if any(len(each) != axes or math.prod(each) > MOST_ELEMENTS for each in shapes):
            what = {1: "a count", 2: "[rows, columns]"}.get(axes, f"a list of {axes} sizes")
            raise ReducelabError(f"{key} must be {what} of 1 to {MOST_ELEMENTS:,} elements")
    if any(lowest > highest for lowest, highest in exercise.values):
        raise ReducelabError("values must be a list of [lowest, highest] integers")


def _check_launch(exercise: Exercise) -> None:
    launch = exercise.launch
    if not launch.block or launch.grid == "card" or launch.computes == UNKNOWN:
        raise ReducelabError(
            "launch must give block, and cannot have grid=card or computes=unknown"
        )
    for name in re.findall(r"[^\s=,\"'(]+\.cuh", exercise.launch_words):
        if name not in dict(exercise.op_files):
            raise ReducelabError(f"launch names {name}; put that file in the exercise's folder")
    if exercise.rows_per_block and (launch.grid or launch.output or launch.per_thread):
        raise ReducelabError("with rows_per_block, launch cannot give grid, output or per_thread")
    if exercise.card.lower().endswith(".toml"):
        raise ReducelabError("card must be a built-in card; `reducelab list` names them")
    load_card(exercise.card)
