"""Questions that ask what a kernel will count. The simulator has the answers."""

import math
import re

from reducelab.classroom.exercise import Exercise
from reducelab.classroom.mark import Mark
from reducelab.compiler.cpp.arithmetic import evaluate

_PREDICTION = re.compile(
    r"^[ \t]*//+[ \t]*prediction[ \t]*:[ \t]*(\w+)[ \t]*=(.{0,200})", re.I | re.M
)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


def mark_predictions(exercise: Exercise, text: str, counts: dict[str, float]) -> Mark:
    """`counts` are the starter's. A wrong prediction is not told the right figure."""
    given = {
        name.lower(): value.split("//")[0].strip() for name, value in _PREDICTION.findall(text)
    }
    verdicts = {name: _verdict(name, given.get(name), counts[name]) for name in exercise.predict}
    right = [name for name, verdict in verdicts.items() if not verdict]
    said = [verdicts[name] or f"{name} is {counts[name]:g}, as you said." for name in verdicts]
    if len(right) == len(verdicts):
        return Mark("passed", " ".join(said))
    return Mark(
        "mispredicted",
        " ".join(said),
        untouched=all(given.get(name) == "?" for name in verdicts),
        progress=len(right) / len(verdicts),
    )


def _verdict(name: str, written: str | None, count: float) -> str:
    """Empty if it is right."""
    if written is None:
        return f"There is no line `// prediction: {name} = ...`; put it back."
    try:
        value = evaluate(_THOUSANDS.sub("", written), {}, fractions=True)
    except ValueError:
        return f"Write a number for {name}, in place of `{written}`."
    if math.isclose(value, count, abs_tol=0.01):
        return ""
    return f"{name} is not {value:g} for the kernel as it was handed out."
