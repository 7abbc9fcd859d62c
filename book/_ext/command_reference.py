"""The `command-reference` directive: a section for each command, from the program's own help."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import typer
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from reducelab.cli.app import build_app


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("command-reference", CommandReference)
    return {"parallel_read_safe": True}


class CommandReference(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        program = typer.main.get_command(build_app())
        context = typer.Context(program, info_name="reducelab")
        return [*_prose(program.epilog), *_sections(context)]


def _sections(parent: typer.Context) -> Iterator[nodes.section]:
    for name, command in parent.command.commands.items():
        context = typer.Context(command, info_name=name, parent=parent)
        title = context.command_path.removeprefix("reducelab ")
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        section = nodes.section(ids=[nodes.make_id(title)])
        section += [nodes.title(text=title), _shell(usage), *_prose(command.help)]
        if records := [record for each in command.params if (record := _record(each, context))]:
            section += nodes.definition_list("", *records, classes=["options"])
        if hasattr(command, "commands"):
            section.extend(_sections(context))
        yield section


def _record(parameter: Any, context: typer.Context) -> nodes.definition_list_item | None:
    if not (record := parameter.get_help_record(context)):
        return None
    spelling, meaning = record
    command = context.command_path.removeprefix("reducelab ")
    anchor = nodes.make_id(f"{command} option {parameter.name}")
    term = nodes.term("", "", nodes.literal(text=spelling), ids=[anchor])
    return nodes.definition_list_item("", term, nodes.definition("", _paragraph(meaning)))


def _prose(text: str | None) -> Iterator[nodes.Element]:
    """As in the terminal, a paragraph that opens with \\b keeps its lines."""
    for part in filter(None, inspect.cleandoc(text or "").split("\n\n")):
        yield _shell(part[2:]) if part.startswith("\b") else _paragraph(part)


def _paragraph(text: str) -> nodes.paragraph:
    """Flags are set as code too, or their two hyphens would become a dash."""
    pieces = re.split(r"(`[^`]+`|--[\w-]+)", text)
    inline = [
        nodes.literal(text=piece.strip("`")) if index % 2 else nodes.Text(piece)
        for index, piece in enumerate(pieces)
    ]
    return nodes.paragraph("", "", *inline)


def _shell(text: str) -> nodes.literal_block:
    return nodes.literal_block(text, text, language="text")
