"""Results that can show themselves: in a terminal, in a notebook, as a plot and as JSON."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reducelab.files import write_file
from reducelab.report.table import Table
from reducelab.report.text import Line, paragraph, paragraph_html, to_html, to_plain

if TYPE_CHECKING:
    from reducelab.report.style import Picture


class TimedReport(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    @abstractmethod
    def plot(self) -> "Picture": ...

    def save(self, path: str | Path) -> None:
        """Save the record as .json, or the plot as .png, .svg or .pdf."""
        if Path(path).suffix.lower() == ".json":
            write_file(Path(path), json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n")
        else:
            self.plot().save(path)

    def lines(self) -> list[Line]:
        lines = [*paragraph(self._title(), "strong"), *paragraph(self._source())]
        for table in self._tables():
            lines += [[], *table.lines()]
        if notes := self._notes():
            lines += [[], *(line for note in notes for line in paragraph(note, "quiet"))]
        if findings := self._findings():
            lines += [[], *findings]
        return lines

    def html(self, *, plot: bool = True) -> str:
        findings = self._findings()
        parts = [
            paragraph_html(self._title(), "strong"),
            paragraph_html(self._source()),
            *(table.html() for table in self._tables()),
            *(paragraph_html(note, "quiet") for note in self._notes()),
            to_html(findings) if findings else "",
            self.plot().html() if plot and self._has_times() else "",
        ]
        return f"<div>{''.join(parts)}</div>"

    def __repr__(self) -> str:
        return to_plain(self.lines())

    def _repr_html_(self) -> str:
        return self.html()

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _source(self) -> str:
        """Where the times come from."""

    @abstractmethod
    def _has_times(self) -> bool: ...

    @abstractmethod
    def _tables(self) -> list[Table]: ...

    @abstractmethod
    def _notes(self) -> list[str]: ...

    @abstractmethod
    def _findings(self) -> list[Line]: ...
