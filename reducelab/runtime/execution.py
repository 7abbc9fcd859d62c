"""What `reducelab exec` is asked to run, and what came of it."""

from dataclasses import dataclass
from pathlib import Path

from reducelab.devices.card import Card
from reducelab.runtime.log import Log

MOST_OUTPUT_BYTES = 16 << 20
"""Of what a program prints, no more than this is collected."""
WHOLE_RUN = 15
"""However busy it keeps the card, a program gets only this many times the timeout."""
SUSPICIOUS_SECONDS = 1
"""After so long with no new work for the card, it is watched for an endless loop."""


@dataclass(frozen=True)
class Request:
    path: Path
    card: Card
    arguments: tuple[str, ...] = ()
    capture: bool = False
    """Collect what the program prints, and do not pass it through."""
    timeout: float = 30
    """The most seconds that the host may compute without starting new work on the card."""
    others: tuple[Path, ...] = ()
    """More source files of a CUDA program."""
    include_dirs: tuple[Path, ...] = ()
    defines: tuple[str, ...] = ()
    entry: str | None = None


@dataclass(frozen=True)
class Execution:
    path: Path
    card: Card
    exit_code: int
    output: str
    log: Log

    @property
    def ok(self) -> bool:
        return not self.exit_code and not self.log.findings
