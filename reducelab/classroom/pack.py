"""A pack of exercises, read from its plain files. The built-in one is in course/."""

import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reducelab.classroom.budget import MEASURES, TIME
from reducelab.classroom.pack_files import ExerciseFile, PackFile, Size, amounts, read_toml
from reducelab.compiler.cpp.launch_line import LaunchLine, parse_launch_line
from reducelab.compiler.files import read_text
from reducelab.devices.card import load_card
from reducelab.errors import ReducelabError
from reducelab.sim.outcome import COUNTERS

BUILT_IN = Path(__file__).with_name("course")
FORMAT = 1
RUBRIC = {"answer": 3.0, "safety": 2.0, "technique": 5.0}
MOST_ELEMENTS = 2**22

_FOLDER_NAME = re.compile(r"([0-9]{2})_([a-z][a-z0-9]*(?:_[a-z0-9]+)*)")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Exercise:
    number: int
    name: str
    title: str
    chapter: str
    task: str
    hints: tuple[str, ...]
    why: str
    starter: str
    starter_fails: str
    """The kind of finding, or the measure, that the starter must fail on."""
    launch_words: str
    budget: dict[str, float]
    minimum: dict[str, float]
    """Counters that show a technique in use, each with the least that a block must count."""
    rubric: dict[str, float]
    dtype: str
    accumulator: str
    """The type of `out`, if it is not the op's usual one."""
    sizes: tuple[Shape, ...]
    """Empty if the launch line should decide."""
    values: tuple[tuple[int, int], ...]
    """Ranges of whole numbers, each of which is tried at every size."""
    measure: Shape | None
    """The input's size when the budget is measured."""
    rows_per_block: int | None
    """Set if the input is a matrix, with an answer for each row."""
    card: str
    pack: str = ""
    """The name of its pack."""

    @property
    def stem(self) -> str:
        return f"{self.number:02}_{self.name}"

    @property
    def file_name(self) -> str:
        return f"{self.stem}.cu"

    @property
    def launch_line(self) -> str:
        return f"// reducelab: {self.launch_words}"

    @property
    def launch(self) -> LaunchLine:
        return parse_launch_line(self.launch_line, "launch")

    @property
    def points(self) -> float:
        return sum(self.rubric.values())

    @property
    def is_contest(self) -> bool:
        return TIME in self.budget

    @property
    def limits(self) -> list[tuple[str, str, float]]:
        """Each measure, with its `<=` or `>=`, and its figure."""
        tables = {"<=": self.budget, ">=": self.minimum}
        return [(name, sign, table[name]) for sign, table in tables.items() for name in table]

    def handout(self, code: str, how: str = "") -> str:
        """The file that a student gets: the task, the budget and the launch line, then `code`."""
        limits = [
            f"  {name} {sign} {limit:g}  ({MEASURES[name]})" for name, sign, limit in self.limits
        ]
        how = how or f"Run `reducelab exercise check {self.name}`"
        rows = [
            f"Exercise {self.number}. {self.title} (pack: {self.pack})",
            "",
            *textwrap.wrap(self.task, 96),
            "",
            *(["The budget, with counts for each block:", *limits, ""] if limits else []),
            f"{how}. Leave the next line as it is.",
        ]
        comment = "".join(f"// {row}".rstrip() + "\n" for row in rows)
        return f"{comment}{self.launch_line}\n\n{code}"


@dataclass(frozen=True)
class Pack:
    name: str
    path: Path
    exercises: tuple[Exercise, ...]

    @property
    def points(self) -> float:
        return sum(exercise.points for exercise in self.exercises)

    def find(self, name: str) -> Exercise:
        """The exercise that `6`, `first_add`, `First-Add` or `06_first_add.cu` names."""
        wanted = Path(name.strip()).name.lower().removesuffix(".cu").replace("-", "_")
        for each in self.exercises:
            if wanted in (each.name, each.stem, str(each.number), f"{each.number:02}"):
                return each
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
        return replace(self, exercises=tuple(e for e in self.exercises if e.number in numbers))

    def solution(self, exercise: Exercise) -> str:
        return read_text(self.path / exercise.stem / "solution.cu")

    def files(self, *, solutions: bool) -> dict[str, bytes]:
        """What a copy of the pack consists of, by relative path."""
        each = ["exercise.toml", "starter.cu", *["solution.cu"] * solutions]
        names = ["pack.toml", *(f"{e.stem}/{name}" for e in self.exercises for name in each)]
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
    exercises = tuple(
        replace(_read_exercise(each, budget, rubric), pack=file.name) for each in folders
    )
    _check_distinct(exercises, path)
    return Pack(file.name, path, exercises)


def _check_distinct(exercises: Sequence[Exercise], path: Path) -> None:
    if not exercises:
        raise ReducelabError(f"{path} has no exercises; add a folder such as 01_first_tree")
    for key in ("number", "name"):
        values = [getattr(each, key) for each in exercises]
        if twice := [value for value in values if values.count(value) > 1]:
            raise ReducelabError(f"{path} has two exercises with the {key} {twice[0]}; rename one")


def _read_exercise(folder: Path, budget: dict[str, float], rubric: dict[str, float]) -> Exercise:
    if not (named := _FOLDER_NAME.fullmatch(folder.name)):
        raise ReducelabError(f"{folder}: name an exercise's folder like 01_first_tree")
    toml = folder / "exercise.toml"
    file = read_toml(toml, ExerciseFile)
    own_budget = amounts(file.budget, MEASURES, f"{toml}, [budget]")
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
        minimum=amounts(file.minimum, COUNTERS, f"{toml}, [minimum]"),
        rubric=rubric | amounts(file.rubric, RUBRIC, f"{toml}, [rubric]"),
        dtype=file.dtype,
        accumulator=file.accumulator,
        sizes=tuple(map(_shape, file.sizes)),
        values=file.values,
        measure=_shape(file.measure) if file.measure else None,
        rows_per_block=file.rows_per_block,
        card=file.card,
    )
    try:
        _check_inputs(exercise)
        _check_launch(exercise)
    except ReducelabError as error:
        raise ReducelabError(f"{toml}: {error}") from None
    return exercise


def _shape(size: Size) -> Shape:
    return size if isinstance(size, tuple) else (size,)


def _check_inputs(exercise: Exercise) -> None:
    is_matrix, measure = bool(exercise.rows_per_block), exercise.measure
    if is_matrix and not (exercise.sizes and measure):
        raise ReducelabError("with rows_per_block, give sizes and measure as [rows, columns]")
    for key, shapes in (
        ("each of sizes", exercise.sizes),
        ("measure", [measure] if measure else []),
    ):
        if any(len(each) != 1 + is_matrix or math.prod(each) > MOST_ELEMENTS for each in shapes):
            what = "[rows, columns]" if is_matrix else "a count"
            raise ReducelabError(f"{key} must be {what} of 1 to {MOST_ELEMENTS:,} elements")
    if any(lowest > highest for lowest, highest in exercise.values):
        raise ReducelabError("values must be a list of [lowest, highest] integers")


def _check_launch(exercise: Exercise) -> None:
    launch = exercise.launch
    if not launch.block or launch.grid == "card" or "." in (launch.op or ""):
        raise ReducelabError(
            "launch must give block, and can have only a fixed grid and built-in ops"
        )
    if exercise.rows_per_block and (launch.grid or launch.output or launch.per_thread):
        raise ReducelabError("with rows_per_block, launch cannot give grid, output or per_thread")
    if exercise.card.lower().endswith(".toml"):
        raise ReducelabError("card must be a built-in card; `reducelab list` names them")
    load_card(exercise.card)
