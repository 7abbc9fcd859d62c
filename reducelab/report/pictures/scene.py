"""A drawing as plain shapes, so that each view is written once for SVG, PNG and the stepper.

Lengths are in CSS pixels, and y grows downwards.
"""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from reducelab.report.text import printable

Anchor = Literal["start", "middle", "end"]
Point = tuple[float, float]

MARGIN = 12
CHARACTER = 0.65
"""A generous width for one character, as a share of the font's size."""

COLOURS = {
    # name: on a light page, on a dark one. The hues are Okabe and Ito's.
    "paper": ("#ffffff", "#14181e"),
    "ink": ("#1f2328", "#e8ecf1"),
    "muted": ("#59626c", "#a3adb8"),
    "grey": ("#a8b0b8", "#59626c"),
    "faint": ("#eef0f3", "#222831"),
    "blue": ("#0072b2", "#56b4e9"),
    "pale-blue": ("#d9ecf7", "#153850"),
    "green": ("#007a59", "#3cc9a1"),
    "pale-green": ("#d8f2e8", "#123c31"),
    "orange": ("#a86a00", "#f0b030"),
    "pale-orange": ("#fde9bf", "#4a3608"),
    "red": ("#c24e00", "#ff8f4d"),
    "pale-red": ("#fde3d3", "#4d240c"),
}


class Style(NamedTuple):
    fill: str | None = None
    stroke: str | None = None
    width: float = 1
    dashes: tuple[float, ...] = ()
    bold: bool = False
    fixed: bool = False


# Whatever a colour says, a shape, a dash or a word says too.
STYLES = {
    "text": Style("ink"),
    "strong": Style("ink", bold=True),
    "quiet": Style("muted"),
    "code": Style("ink", fixed=True),
    "reverse": Style("paper", bold=True),
    "caution": Style("orange", bold=True),
    "alarm": Style("red", bold=True),
    "global": Style("faint", "muted"),
    "shared": Style("pale-blue", "blue"),
    "register": Style("pale-green", "green"),
    "result": Style("ink", "ink"),
    "unused": Style("paper", "grey", dashes=(2, 2)),
    "empty": Style("faint"),
    "thread": Style("paper", "ink"),
    "working": Style("blue"),
    "waste": Style("pale-orange", "orange"),
    "fault": Style("pale-red", "red", 2),
    "edge": Style(None, "muted", 1.1),
    "shuffle": Style(None, "green", 1.4, (5, 2)),
    "fine-edge": Style(None, "grey", 0.6),
    "fine-shuffle": Style(None, "green", 0.4, (5, 2)),
    "clash": Style(None, "red", 2),
    "barrier": Style(None, "orange", 1.2),
    "warp-barrier": Style(None, "orange", 1.6, (1.5, 3)),
}


class Box(NamedTuple):
    style: str
    x: float
    y: float
    width: float
    height: float
    radius: float = 2


class Label(NamedTuple):
    style: str
    x: float
    y: float
    """Of the middle of its digits."""
    text: str
    size: float = 12
    anchor: Anchor = "start"

    @property
    def baseline(self) -> float:
        return self.y + 0.36 * self.size


class Stroke(NamedTuple):
    style: str
    points: Sequence[Point]


Shape = Box | Label | Stroke


@dataclass
class Scene:
    width: float
    height: float = MARGIN
    """Also where the next thing goes, while the scene is being drawn."""
    layers: dict[int, list[Shape]] = field(default_factory=dict)
    """By the step that they belong to, or 0. Strokes go under everything else."""

    def add(self, *shapes: Shape, step: int = 0) -> None:
        self.layers.setdefault(step, []).extend(shapes)

    def write(self, text: str, style: str = "quiet", size: float = 12) -> None:
        """A wrapped paragraph."""
        room = (self.width - 2 * MARGIN) / (size * (0.66 if STYLES[style].bold else 0.55))
        for row in textwrap.wrap(printable(text), int(room)):
            self.add(Label(style, MARGIN, self.height + size * 0.7, row, size))
            self.height += size * 1.4
        self.height += 3

    def legend(self, entries: Iterable[tuple[str, str]]) -> None:
        """A sample of each style, and what it means."""
        x, y = float(MARGIN), self.height + 10
        for style, meaning in entries:
            width = 42 + text_width(meaning, 11) * 0.93
            if x + width > self.width and x > MARGIN:
                x, y = MARGIN, y + 20
            if STYLES[style].fill is None:
                self.add(Stroke(style, [(x, y), (x + 20, y)]))
            elif style == "waste":
                self.add(Box(style, x, y - 3, 20, 6))
            else:
                self.add(Box(style, x, y - 6, 20, 12, 6 if style in ("register", "thread") else 2))
            self.add(Label("quiet", x + 25, y, meaning, 11))
            x += width
        self.height = y + 14


def text_width(text: str, size: float) -> float:
    return len(text) * size * CHARACTER
