"""What a kernel's name says it is for. That only decides where its answers leave a doubt."""

import re

from reducelab.check.inference.subject import Subject

_ADDING = "sum|dot|matvec|gemv"
_NEUTRAL = r"product|rows?|col(umn)?s?|array|vec(tor)?|mat(rix)?|kernel|gpu|cuda|naive|serial|v?\d+"
_SELECTING = re.compile(
    r"pos|neg|relu|rectif|hinge|loss|gain|cl[ai]m?p|thresh|above|greater|filter|mask|valid|cond"
    r"|select|(\b|_)(if|gt|where)(\b|_)"
)


def says_only_sum(subject: Subject) -> bool:
    """As `rowSum` and `dot_product` do, and `copy_sums` does not."""
    name = _name(subject).replace("_", "")
    return bool(re.fullmatch(f"({_NEUTRAL})*({_ADDING})({_NEUTRAL})*", name))


def says_whole_sum(subject: Subject) -> bool:
    """As `reduce` does, and `sum_positive` does not."""
    selects = _SELECTING.search(" ".join([_name(subject), *subject.parameters]).lower())
    return bool(re.search("sum|reduc|total", _name(subject))) and not selects


def _name(subject: Subject) -> str:
    plain = re.split("[<(]", subject.unit.kernel)[0].rpartition("::")[2]
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", plain).lower()
