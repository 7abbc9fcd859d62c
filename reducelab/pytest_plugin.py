"""`pytest --reducelab`: PyCUDA runs on the simulator, and a finding fails the test.

pytest loads this file in every run, so it imports nothing more until the option is given.
"""

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from reducelab.runtime.context import Context


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("reducelab")
    group.addoption(
        "--reducelab",
        action="store_true",
        help="run PyCUDA on reducelab's simulator; a race or any other finding fails the test",
    )
    group.addoption(
        "--reducelab-card", default="t4", metavar="NAME", help="the card to model (default: t4)"
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may import PyCUDA, so this comes before any is read."""
    options = early_config.known_args_namespace
    if not getattr(options, "reducelab", False):
        return
    from reducelab.devices.card import load_card
    from reducelab.errors import ReducelabError
    from reducelab.runtime.pycuda import imports

    try:
        session = imports.install(load_card(options.reducelab_card))
    except ReducelabError as error:
        raise pytest.UsageError(str(error)) from None
    early_config.add_cleanup(imports.uninstall)
    early_config.pluginmanager.register(_Judge(session.context))


class _Judge:
    """What a fixture or an import finds is charged to the next test."""

    def __init__(self, context: "Context") -> None:
        self._context = context

    def pytest_report_header(self) -> str:
        return f"reducelab: PyCUDA is simulated, and times are modelled: {self._context.card.name}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except BaseException:
            item.add_report_section("call", "reducelab", self._take_findings())
            raise
        if findings := self._take_findings():
            pytest.fail(findings, pytrace=False)

    pytest_runtest_teardown = pytest_runtest_call

    def _take_findings(self) -> str:
        from reducelab.report.execution import finding_lines
        from reducelab.report.text import sections, to_plain

        self._context.finish()
        log = self._context.log
        text = to_plain(sections(*(finding_lines(finding, log) for finding in log.findings)))
        log.clear()
        return text
