"""What a compiler gives back."""

from dataclasses import dataclass
from typing import Literal

from reducelab.compiler.probe import Parameter
from reducelab.findings import Finding


@dataclass(frozen=True)
class Output:
    code: bytes
    """PTX or a cubin. Empty if the compiler refused."""
    entries: dict[str, str]
    """Each kernel that was asked for, in that order, with its symbol."""
    log: str
    left_out: tuple[Finding, ...] = ()
    """Errors in device code that these kernels do not need."""


@dataclass(frozen=True)
class Note:
    """Something that a verdict on the kernel should say."""

    kind: Literal["weakened", "missing-header", "left-out"]
    lines: tuple[int, ...]
    message: str


@dataclass(frozen=True)
class Ptx:
    text: str
    """It may hold the file's other kernels too."""
    entry: str
    """The name of the kernel's `.entry`."""
    source: str
    """The main file, exactly as `.file` spells it."""
    parameters: tuple[Parameter, ...]
    notes: tuple[Note, ...] = ()
