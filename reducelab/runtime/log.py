"""What a program's run leaves behind: its findings, its notes and its launches."""

import signal
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple, NoReturn

from reducelab.findings import Finding, Kind
from reducelab.runtime.errors import Stopped

MOST_FINDINGS = 100


class Site(NamedTuple):
    """A line of the user's code."""

    path: str
    line: int


@dataclass(frozen=True)
class Launched:
    kernel: str
    line: int | None
    grid: tuple[int, int, int] | None
    block: tuple[int, int, int] | None
    """None for an operation of gpuarray's own, which NumPy computes."""
    shared: int
    time_us: float
    """Modelled."""
    nbytes: int
    """What its threads loaded from global memory and stored there."""
    bottleneck: str
    replayed: bool = False
    """An earlier launch had the same inputs, so this one was not simulated."""


Entry = Finding | Launched | str


class Log:
    def __init__(
        self, main: str | None = None, locate: Callable[[], Site | None] = lambda: None
    ) -> None:
        self.main = main
        """The file that a finding's `lines` are in; by default, the one most to blame."""
        self.locate = locate
        self.callers: Callable[[], Iterable[Site]] = lambda: ()
        """The lines that led to the one that is running, the nearest first."""
        self.continuation: Callable[[], Iterable[Site]] = lambda: ()
        """The other lines of the call that is running, if it takes several."""
        self.findings: list[Finding] = []
        self.notes: list[str] = []
        self.launches: list[Launched] = []
        self.sources: dict[str, str] = {}
        """The text of each file that findings quote and that is not on disk."""
        self.listener: Callable[[Entry], None] = lambda entry: None
        self._seen: set[Hashable] = set()

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Finding):
            self.findings.append(entry)
        elif isinstance(entry, Launched):
            self.launches.append(entry)
        else:
            self.notes.append(entry)
        self.listener(entry)

    def note(self, text: str) -> None:
        if text not in self.notes and len(self.notes) < MOST_FINDINGS:
            self.add(text)

    def report(
        self,
        kind: Kind,
        message: str,
        why: str = "",
        fix: str = "",
        sites: Iterable[Site | None] = (),
    ) -> None:
        """A fault in the call that the program is making, which these other lines explain."""
        here = [self.locate(), *self.continuation()]
        self.report_at(Finding(kind, (), message, why, fix), [*here, *sites])

    def report_at(self, finding: Finding, sites: Iterable[Site | None]) -> None:
        """The first site is the one most to blame. A fault that a loop repeats is kept once."""
        places = list(dict.fromkeys(filter(None, sites)))
        key = finding.kind, finding.why, places[0] if places else finding.message
        if key in self._seen or len(self.findings) >= MOST_FINDINGS:
            return
        self._seen.add(key)
        main = self.main or (places[0].path if places else None)
        if self.main and all(site.path != main for site in places):
            places += [site for site in self.callers() if site.path == main][:1]
        lines = tuple(site.line for site in places if site.path == main)
        details = finding.details | {"sites": [list(site) for site in places]}
        self.add(replace(finding, lines=lines, details=details))

    def refuse(self, name: str) -> NoReturn:
        """Stop a program that calls something that is not simulated."""
        message = f"{name} is not simulated"
        why = "The program cannot go on without it, so the rest of it was not judged."
        self.report("unsupported", message, why, "Leave this call out, or run it on a card.")
        raise Stopped(message)

    def endless(self) -> None:
        self.report(
            "hang",
            "the program is in an endless loop",
            "It came back to this line with nothing changed that could end the loop, so it was "
            "stopped.",
            "Check that the loop's condition can become false.",
        )

    def timed_out(self, seconds: float, *, idle: bool) -> None:
        """A loop that never repeats itself cannot be told from slow work, so it is no fault."""
        how = " without starting any new work on the card" * idle
        self.report(
            "unsupported",
            f"the program was stopped after it ran for {seconds:g} s{how}",
            "It may be in an endless loop, or only slow. The rest of it was not judged.",
            "Check that its loops can end. If they can, raise --timeout or use a smaller input.",
        )

    def crashed(self, number: int, why: str = "", fix: str = "") -> None:
        name = signal.strsignal(number) if number in signal.valid_signals() else None
        self.report(
            "wrong-result",
            f"the program crashed: {(name or f'code {number:#x}').lower()}",
            why or "The system ended it, so it gives no answer.",
            fix,
        )

    def phrase(self, site: Site | None) -> str:
        """Such as `line 9`, or `line 9 of util.cu`."""
        if site is None:
            return "the program"
        elsewhere = site.path != self._own_file()
        return f"line {site.line}" + f" of {PurePath(site.path).name}" * elsewhere

    def clear(self) -> None:
        self.findings, self.notes, self.launches = [], [], []
        self.allow_repeats()

    def allow_repeats(self) -> None:
        """A fault that has been reported may be reported again, as when a cell is run again."""
        self._seen.clear()

    def _own_file(self) -> str | None:
        site = None if self.main else self.locate()
        return site.path if site else self.main
