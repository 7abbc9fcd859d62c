"""The choices that `reducelab tune` has measured to be best, in one file for each kind of card."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Literal

import msgspec
from platformdirs import user_config_path

from reducelab.devices.card import Card
from reducelab.formula.ops import Op
from reducelab.harness.layout import Layout
from reducelab.harness.program import LARGEST_BLOCK
from reducelab.optimize.defaults import Choice, with_choice
from reducelab.optimize.moves import MOST_BLOCKS, MOST_LOADS, IllegalMove
from reducelab.optimize.problem import Problem
from reducelab.optimize.reading import LONGEST_STAGED
from reducelab.optimize.schedule import Schedule

SCHEMA = 1


class _File(msgspec.Struct):
    schema: Literal[1]
    winners: dict[str, Choice]


def path_for(card: Card) -> Path:
    # The SMs are in the name because a slice of a card has the name of the whole.
    words = re.findall(r"[a-z0-9]+", f"{card.name} {card.arch} {card.sms}".lower())
    return user_config_path("reducelab", appauthor=False) / "tuned" / f"{'-'.join(words)}.json"


def key_for(op: Op, layout: Layout) -> str:
    """Jobs share a key if they walk memory alike and their sizes round up to one power of 2."""
    rows, length = (f"2^{(size - 1).bit_length()}" for size in (layout.rows, layout.length))
    if layout.flat:
        return f"{op.name} {op.dtype.name} {length}"
    walk = "columns" if layout.columns else "ragged rows" if layout.ragged else "rows"
    if layout.ragged and layout.length <= LONGEST_STAGED:
        length = str(layout.length)  # which decides the bank conflicts of each factor
    ranks = f"{len(layout.kept)}+{len(layout.reduced)} axes"
    return f"{op.name} {op.dtype.name} {rows} {walk} of {length}, {ranks}, x{layout.packet_width}"


def look_up(card: Card, op: Op, layout: Layout) -> Choice | None:
    choice = _read(card).get(key_for(op, layout))
    # For a whole array, `tune` tries only blocks of a power of two.
    return None if choice and layout.flat and choice.block.bit_count() > 1 else choice


def schedule_for(problem: Problem, card: Card, op: Op, layout: Layout) -> Schedule | None:
    """The schedule that was tuned for such a job, if there is one and it suits this one."""
    choice = look_up(card, op, layout)
    try:
        return with_choice(problem, card, choice) if choice else None
    except IllegalMove:
        return None


def with_winner(card: Card, key: str, choice: Choice) -> str:
    """The text of the card's file, with one more choice in it."""
    winners = {name: asdict(each) for name, each in (_read(card) | {key: choice}).items()}
    return json.dumps({"schema": SCHEMA, "card": card.name, "winners": winners}, indent=2) + "\n"


def _read(card: Card) -> dict[str, Choice]:
    """A file that is missing, damaged or of another schema holds nothing: the defaults work."""
    try:
        choices = msgspec.convert(json.loads(path_for(card).read_bytes()), _File).winners
    except (OSError, ValueError, RecursionError):
        return {}
    return {key: choice for key, choice in choices.items() if _can_launch(choice)}


def _can_launch(choice: Choice) -> bool:
    limits = (
        (choice.block, LARGEST_BLOCK),
        (choice.loads, MOST_LOADS),
        (choice.grid, MOST_BLOCKS),
        (choice.factor, LARGEST_BLOCK),
    )
    in_range = all(1 <= value <= most for value, most in limits)
    return in_range and choice.block % choice.factor == 0
