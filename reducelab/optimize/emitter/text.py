"""Lines of CUDA, and the arithmetic of indices.

The user's names are written with a `$` in front until the file is whole, so that names.py can tell
them from the emitter's own.
"""

import math
from collections.abc import Mapping, Sequence

from reducelab.optimize.values import ONE, ZERO, Product

Lines = list[str]
LONGEST_LINE = 100


def indented(lines: Lines) -> Lines:
    return [f"    {line}" if line else "" for line in lines]


def under(header: str, body: Lines) -> Lines:
    """A loop or a test. A short body shares its line."""
    if len(body) == 1 and not body[0].startswith(("for ", "if ")):
        short = len(header) + len(body[0]) < LONGEST_LINE - 16
        return [f"{header} {body[0]}"] if short else [header, *indented(body)]
    return [f"{header} {{", *indented(body), "}"] if body else []


def when(conditions: Sequence[str], body: Lines) -> Lines:
    test = " && ".join(filter(None, conditions))
    return under(f"if ({test})", body) if test else body


def unrolled(counter: str, count: str | int, body: Lines) -> Lines:
    if count == 1 or not body:
        return body
    return [
        "#pragma unroll",
        *under(f"for (int {counter} = 0; {counter} < {count}; ++{counter})", body),
    ]


def paragraphs(*parts: Lines) -> Lines:
    return [line for part in parts if part for line in ("", *part)][1:]


def plus(*terms: str) -> str:
    return " + ".join(term for term in terms if term not in ("", "0")) or "0"


def times(*factors: str | int) -> str:
    kept = [str(factor) for factor in factors if str(factor) != "1"]
    if "0" in kept:
        return "0"
    bracket = len(kept) > 1
    return " * ".join(f"({f})" if bracket and _is_sum(f) else f for f in kept) or "1"


def bracketed(text: str) -> str:
    return f"({text})" if " " in text else text


def spell(*products: Product) -> str:
    factors = [factor for product in products for factor in product]
    number = math.prod(factor for factor in factors if isinstance(factor, int))
    return times(*(f"${factor}" for factor in factors if isinstance(factor, str)), number)


def offset(
    index: str,
    sizes: Sequence[Product],
    strides: Sequence[Product],
    divisors: Mapping[str, str] = {},
) -> str:
    """Where position `index`, counted in C order over axes of these sizes, lies in an array."""

    def by(*axes: Product) -> str:
        return divisors.get(spell(*axes)) or bracketed(spell(*axes))

    terms = []
    for axis, stride in enumerate(strides):
        place = f"({index})" if len(sizes) > 1 and _is_sum(index) else index
        if axis + 1 < len(sizes):
            place += f" / {by(*sizes[axis + 1 :])}"
        if axis > 0:
            place += f" % {by(sizes[axis])}"
        if stride != ZERO:
            terms.append(place if stride == ONE else times(place, spell(stride)))
    return plus(*terms)


def _is_sum(text: str) -> bool:
    """Whether it has a + or a - outside all brackets."""
    depth = 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth == 0 and character in "+-":
            return True
    return False
