"""The list of stages, read from the files in stages/."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from reducelab.errors import ReducelabError
from reducelab.formula.stage_folder import STAGES_DIR as STAGES_DIR

PAPER = range(1, 8)
"""The stages of Mark Harris's paper, which run when none is named."""


@dataclass(frozen=True)
class Stage:
    number: int
    name: str
    idea: str
    """The one thing that it changes, from its file's first line."""
    path: Path


@cache
def stages() -> tuple[Stage, ...]:
    return tuple(_read_stage(path) for path in sorted(STAGES_DIR.glob("[0-9][0-9]_*.cu")))


def find_stage(number_or_name: int | str, *, otherwise: str = "") -> Stage:
    """The stage that `4`, `04`, `first-add`, `First_Add` or `04_first_add` names."""
    wanted = str(number_or_name).strip().lower().replace("_", "-").lstrip("0")
    for stage in stages():
        if wanted in (str(stage.number), stage.name, f"{stage.number}-{stage.name}"):
            return stage
    choices = ", ".join(f"{stage.number} {stage.name}" for stage in stages())
    raise ReducelabError(
        f"there is no stage {str(number_or_name)!r}: name {otherwise}one of {choices}"
    )


def find_target(target: int | str | Path) -> Stage | Path:
    """A stage, or else the path of a user's file, which need not exist."""
    if isinstance(target, Path) or re.search(r"[./\\]", str(target)):
        return Path(str(target))
    return find_stage(target, otherwise="a .cu file or ")


def _read_stage(path: Path) -> Stage:
    number, name = path.stem.split("_", 1)
    title = path.read_text(encoding="utf-8").partition("\n")[0]
    return Stage(int(number), name.replace("_", "-"), title.partition(": ")[2].rstrip("."), path)
