"""A finding: one fault in a kernel, whoever noticed it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from reducelab.json_fields import ANY_KEYS, Fields

# Causes come before the consequences that they can have.
Kind = Literal[
    "compile-error",
    "unsupported",
    "launch",
    "barrier",
    "out-of-bounds",
    "misaligned",
    "race",
    "shuffle",
    "uninitialized",
    "hang",
    "wrong-result",
]


@dataclass(frozen=True)
class Finding:
    kind: Kind
    lines: tuple[int, ...]
    """Lines of the kernel's own file, the one most to blame first."""
    message: str
    """What happened, with the threads and the address."""
    why: str = ""
    fix: str = ""
    n: int | None = None
    """The smallest input tried that shows it."""
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    """The message's facts as plain JSON values, for programs and pictures."""


FINDING_FIELDS: Fields = {
    "kind": "One of the [kinds](counters.md#findings).",
    "lines": "Lines of the kernel's file, the one most to blame first.",
    "message": "What happened.",
    "why": "Why that is wrong.",
    "fix": "The usual remedy.",
    "n": "The smallest size tried that shows it.",
    "details": (
        "The message's facts, such as `thread`, `block`, `variable` and the byte `offset`. A race "
        "has its two `accesses`. `check` adds `kernel`, and for an inferred launch "
        "`own_sizes_safe`. `exec` adds `sites`, with every file and line.",
        ANY_KEYS,
    ),
}
