"""`reducelab doctor`."""

from dataclasses import asdict

from reducelab.cli import options
from reducelab.cli.output import show, show_json
from reducelab.json_fields import SCHEMA_FIELD, Fields
from reducelab.report.text import Line, Span, paragraph


def command(as_json: options.Json = False) -> None:
    """Say what was found here, and how to fix what is missing.

    A missing GPU is no error: the simulator needs none.
    """
    from reducelab.devices.diagnosis import diagnose

    observations = diagnose()
    if as_json:
        show_json({"schema": 1, "observations": [asdict(each) for each in observations]})
        return

    width = max(len(each.topic) for each in observations)
    lines: list[Line] = []
    for each in observations:
        label = f"{'ok' if each.ok else 'no'}  {each.topic:<{width}}  "
        lines += paragraph(each.found, label=Span(label, "good" if each.ok else "warning"))
        lines += paragraph(each.fix or "", label=Span(" " * len(label) + "fix: ", "accent"))
    show(lines)


_OBSERVATION_FIELDS = {
    "topic": "Such as `driver`.",
    "ok": "Whether it works.",
    "found": "What was found.",
    "fix": "What to do, if it does not work.",
}
FIELDS: Fields = {**SCHEMA_FIELD, "observations": ("One for each row.", _OBSERVATION_FIELDS)}
