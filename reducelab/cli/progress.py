"""Progress on stderr, shown only once the work has proved to be long."""

import sys
from time import monotonic
from typing import TYPE_CHECKING, Self

from reducelab.report.text import clip

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 10.0
_LABEL_WIDTH = 50


class Progress:
    """A bar that redraws itself on a terminal, and an occasional line in a log.

    with Progress() as progress:
        progress("stage 3", 0.5)
    """

    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._started = monotonic()
        self._due = self._started + (_QUIET_SECONDS if self._on_terminal else _LOG_SECONDS)
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __call__(self, label: str, share: float) -> None:
        """Say what is being done, and what share of the whole is finished, from 0 to 1."""
        now = monotonic()
        if now < self._due:
            return
        self._due = now + (_REDRAW_SECONDS if self._on_terminal else _LOG_SECONDS)
        text = f"{share:4.0%} {now - self._started:3.0f} s  {clip(label, _LABEL_WIDTH)}"
        if self._on_terminal:
            self._bar = bar = self._bar or _start_bar()
            bar.update(bar.task_ids[0], description=text, completed=share, refresh=True)
        else:
            print(text, file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Erase the bar, so that something else can be printed."""
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "rich.progress.Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.BarColumn(16),
        progress.TextColumn("{task.description}", markup=False),
        console=console.Console(stderr=True),
        auto_refresh=False,  # It would take a thread, and the simulator forks.
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=1)
    bar.start()
    return bar
