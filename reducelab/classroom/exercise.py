"""One exercise, and the file that a student is handed for it."""

import re
import textwrap
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reducelab.classroom.budget import MEASURES, TIME
from reducelab.compiler.cpp.arithmetic import evaluate
from reducelab.compiler.cpp.launch_line import LaunchLine, parse_launch_line
from reducelab.errors import ReducelabError
from reducelab.formula.dtypes import find_dtype

Shape = tuple[int, ...]

_HANDED = re.compile(r"^// Handed to: (.{1,100}) \(variant ([0-9a-f]{12})\)\s*$", re.MULTILINE)


class Handed(NamedTuple):
    """Whose variant it is. The tag decides the variant, and does not give the seed away."""

    student: str
    tag: str

    @classmethod
    def read(cls, text: str) -> "Handed | None":
        found = _HANDED.search(text)
        return cls(found[1], found[2]) if found else None


def checksum(code: str) -> int:
    return zlib.crc32("".join(code.split()).encode(errors="replace"))


def side_by_side(exercises: Iterable["Exercise"]) -> tuple["Exercise", ...]:
    """Each knows the others' starters, which earn nothing when they are pasted in."""
    exercises = tuple(exercises)
    starters = tuple(checksum(each.starter) for each in exercises)
    return tuple(replace(each, starters=starters) for each in exercises)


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
    by_improvement: bool = False
    """Whether the points of a file that does not pass are scaled by its progress."""
    libraries: bool = True
    """Whether a library's reduction may do the work."""
    keeps: dict[str, float] = field(default_factory=dict)
    """For a find-the-bug exercise: the least that a block counts if it is still that kernel."""
    predict: tuple[str, ...] = ()
    """For a question: the counters of the starter that are to be predicted."""
    op_files: tuple[tuple[str, str], ...] = ()
    """The name and the text of each file that defines an op of its own."""
    formulas: tuple[tuple[str, str, str], ...] = ()
    """The table, the measure and the arithmetic of each limit that follows the variant."""
    varies: tuple[str, ...] = ()
    edits: tuple[tuple[str, str], ...] = ()
    """The patterns and replacements that made this variant."""
    handed: Handed | None = None
    starters: tuple[int, ...] = ()
    """A checksum of each starter that is handed out with it."""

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

    def edited(self, text: str) -> str:
        """A text or a kernel of the pack, as it reads in this variant."""
        for pattern, replacement in self.edits:
            text = re.sub(pattern, replacement, text)
        return text

    def with_limits_worked_out(self) -> "Exercise":
        tables = {"budget": {**self.budget}, "minimum": {**self.minimum}, "keeps": {**self.keeps}}
        block = self.launch.block
        names = {"block": block} if isinstance(block, int) else {}
        for table, measure, formula in self.formulas:
            try:
                known = names | {"itemsize": find_dtype(self.dtype).itemsize}
                tables[table][measure] = round(evaluate(formula, known, fractions=True), 2)
            except ValueError as error:
                raise ReducelabError(
                    f"[{table}]: {measure} cannot be {formula!r}: {error}"
                ) from None
        return replace(
            self, budget=tables["budget"], minimum=tables["minimum"], keeps=tables["keeps"]
        )

    def handout(self, code: str, how: str = "") -> str:
        """The file that a student gets: the task, the budget and the launch line, then `code`."""
        limits = [
            f"  {name} {sign} {limit:g}  ({MEASURES[name]})" for name, sign, limit in self.limits
        ]
        how = how or f"Run `reducelab exercise check {self.name}`"
        rules = "Mend this kernel: another in its place earns nothing. " * bool(self.keeps)
        rules += "Use no library's reduction. " * (not self.libraries and not self.predict)
        rules += f"Read: {self.chapter}." * bool(self.chapter)
        rows = [
            f"Exercise {self.number}. {self.title} (pack: {self.pack})",
            *(["Handed to: {} (variant {})".format(*self.handed)] if self.handed else []),
            "",
            *textwrap.wrap(self.task, 96),
            *textwrap.wrap(rules, 96),
            "",
            *(["The budget, with counts for each block:", *limits, ""] if limits else []),
            f"{how}. Leave the next line as it is.",
        ]
        comment = "".join(f"// {row}".rstrip() + "\n" for row in rows)
        return f"{comment}{self.launch_line}\n\n{code}"
