"""`reducelab.simulate_pycuda`."""

import sys
from pathlib import Path
from typing import Self

from reducelab.devices.card import Card, load_card
from reducelab.findings import Finding
from reducelab.report.execution import SimulationReport, finding_lines
from reducelab.report.text import paragraph, to_plain
from reducelab.runtime.log import Entry
from reducelab.runtime.pycuda import imports
from reducelab.runtime.pycuda.session import Session, sessions


class Simulation(SimulationReport):
    """Show it for a table of the kernels so far. It can be used in a `with` statement."""

    def __init__(self, session: Session) -> None:
        super().__init__(session.log, session.context.card)
        self._session = session
        session.log.listener = self._announce

    def stop(self) -> None:
        """Make `import pycuda` mean what it did before."""
        if self._session in sessions:
            imports.uninstall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _announce(self, entry: Entry) -> None:
        if isinstance(entry, Finding):
            print(to_plain(finding_lines(entry, self._log)), file=sys.stderr)
        elif isinstance(entry, str):
            print(to_plain(paragraph(entry, label="note: ")), file=sys.stderr)


def simulate_pycuda(card: str | Path | Card = "t4") -> Simulation:
    """From now on, `import pycuda` gives a PyCUDA whose kernels run on the simulator.

    It needs no GPU, toolkit or PyCUDA. Each fault is printed when it happens, and event timers
    give the modelled time on `card`. Call it before the imports. Calling it again keeps the arrays
    and modules that you have, and starts a new table.
    """
    session = imports.install(load_card(card))
    session.log.clear()
    ipython = sys.modules.get("IPython")
    if shell := ipython and ipython.get_ipython():
        shell.events.register("post_run_cell", _end_cell)
    return Simulation(session)


def _end_cell(result: object) -> None:
    for session in sessions:
        session.context.finish()
        session.log.allow_repeats()
