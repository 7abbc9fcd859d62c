"""A table, for a terminal or a page. rich is imported late, to keep `--help` quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from reducelab.report.text import WIDTH, Line, Span, as_span, span_html

if TYPE_CHECKING:
    from rich.segment import Segment

_SIDES: dict[str, Literal["left", "right"]] = {"<": "left", ">": "right"}


@dataclass(frozen=True)
class Table:
    headings: Sequence[str]
    align: str
    """`<` or `>` for each column."""
    rows: Sequence[Sequence[Span | str]]

    def widths(self) -> list[int]:
        from rich.cells import cell_len

        return [
            max(cell_len(as_span(cell).text) for cell in column)
            for column in zip(self.headings, *self.rows, strict=True)
        ]

    def lines(self) -> list[Line]:
        from rich import (
            box,
            console,
            style,
            table,
            text,
        )

        def cell(piece: Span | str) -> text.Text:
            words, role = as_span(piece)
            return text.Text.assemble((words, style.Style(meta={"role": role})))

        roomy = sum(width + 2 for width in self.widths()) - 2 <= WIDTH
        rule = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)
        grid = table.Table(box=rule, show_edge=False, pad_edge=False, padding=(0, int(roomy), 0, 0))
        for heading, side in zip(self.headings, self.align, strict=True):
            grid.add_column(cell(Span(heading, "strong")), justify=_SIDES[side])
        for row in self.rows:
            grid.add_row(*map(cell, row))
        # So wide that no figure is ever wrapped or cut.
        return list(map(_line, console.Console(width=100_000).render_lines(grid, pad=False)))

    def html(self) -> str:
        def row(tag: str, cells: Sequence[Span | str]) -> str:
            parts = [
                f'<{tag} style="text-align:{_SIDES[side]};'
                f'padding:.2em .6em;white-space:nowrap">{span_html(cell)}</{tag}>'
                for cell, side in zip(cells, self.align, strict=True)
            ]
            return f"<tr>{''.join(parts)}</tr>"

        body = "".join(row("td", cells) for cells in self.rows)
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto"><table>'
            f"<thead>{row('th', self.headings)}</thead><tbody>{body}</tbody></table></div>"
        )


def _line(segments: "list[Segment]") -> Line:
    """A row that rich laid out, less the spaces at its end."""
    while segments and not segments[-1].text.strip():
        segments.pop()
    return [
        Span(text, style.meta.get("role", "plain") if style else "plain")
        for text, style, _ in segments
    ]
