"""`reducelab list`."""

from dataclasses import asdict

from reducelab.cli import options
from reducelab.cli.output import show, show_json
from reducelab.json_fields import SCHEMA_FIELD, Fields
from reducelab.report.text import Line, Span, paragraph


def command(as_json: options.Json = False) -> None:
    """List the stages, and the cards that can be modelled."""
    from reducelab.devices.card import built_in_cards
    from reducelab.harness.catalog import stages

    cards = built_in_cards()
    if as_json:
        listed = [
            {"stage": stage.number, "name": stage.name, "idea": stage.idea, "path": str(stage.path)}
            for stage in stages()
        ]
        show_json({"schema": 1, "stages": listed, "cards": [asdict(card) for card in cards]})
        return

    width = max(len(stage.name) for stage in stages())
    lines: list[Line] = []
    for stage in stages():
        label = Span(f"{stage.number:>2}  {stage.name:<{width}}  ", "strong")
        lines += paragraph(stage.idea, label=label)
    names = ", ".join(card.name.lower().replace(" ", "") for card in cards)
    show([*lines, [], *paragraph(f"For --card: {names}, or a .toml file.", "quiet")])


FIELDS: Fields = {
    **SCHEMA_FIELD,
    "stages": (
        "In order.",
        {"stage": "Its number.", "name": "Its name.", "idea": "Its idea.", "path": "Its file."},
    ),
}
