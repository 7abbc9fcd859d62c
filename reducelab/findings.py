"""A finding: one fault in a kernel, whoever noticed it."""

from dataclasses import dataclass, field
from typing import Any, Literal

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
