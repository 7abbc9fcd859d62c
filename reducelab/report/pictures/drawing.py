"""A finished picture, which a notebook can show and a file can hold."""

import base64
from dataclasses import dataclass
from html import escape
from pathlib import Path

from reducelab.files import check_picture_path, write_file
from reducelab.report.pictures.scene import Scene
from reducelab.report.pictures.svg import fluid_size, svg_file
from reducelab.report.text import printable


@dataclass(frozen=True)
class Drawing:
    scene: Scene
    description: str
    """For a reader who cannot see it."""

    def svg(self) -> str:
        return svg_file(self.scene, self.description)

    def save(self, path: str | Path) -> None:
        """Save as .svg, .png or .pdf, by the path's suffix."""
        path = Path(path)
        check_picture_path(path)
        kind = path.suffix.lower().removeprefix(".")
        if kind == "svg":
            write_file(path, self.svg())
        else:
            from reducelab.report.pictures.raster import scene_bytes

            write_file(path, scene_bytes(self.scene, kind))

    def _repr_html_(self) -> str:
        """An image rather than markup, so that no page's styles or MathJax can reach its text."""
        encoded = base64.b64encode(self.svg().encode()).decode()
        return (
            f'<div style="overflow-x:auto"><img alt="{escape(printable(self.description))}" '
            f'style="{fluid_size(self.scene)}" src="data:image/svg+xml;base64,{encoded}"></div>'
        )

    def __repr__(self) -> str:
        return f"<Drawing: {printable(self.description)}>"
