"""The `exercise-list` directive: a section for each exercise, from the pack's own files."""

import re
from pathlib import Path

from sphinx.util.docutils import SphinxDirective

from reducelab.classroom.pack import load_pack

SIGNS = {"<=": "≤", ">=": "≥"}


class ExerciseList(SphinxDirective):
    def run(self):
        self.env.note_reread()
        chapters = _chapters(Path(self.env.srcdir))
        text = "\n\n".join(_section(each, chapters[each.name]) for each in load_pack().exercises)
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def _chapters(book):
    """For each exercise's name, the chapter that sets it."""
    return {
        name: path.relative_to(book).as_posix()
        for path in [*book.glob("further/*.md"), *book.glob("stages/*.md")]
        for name in re.findall(r"<exercise-(\w+)>", path.read_text("utf-8"))
    }


def _section(exercise, chapter):
    budget = ", ".join(
        f"`{name}`\xa0{SIGNS[sign]}\xa0{limit:,g}" for name, sign, limit in exercise.limits
    )
    task = re.sub(r"([*_\[\]<])(?=[^`]*(?:`[^`]*`[^`]*)*$)", r"\\\1", exercise.task)
    return (
        f"(exercise-{exercise.name})=\n## {exercise.number}. {exercise.title}\n\n{task}\n\n"
        f"- File: `{exercise.file_name}`\n- Chapter: [{exercise.chapter}]({chapter})\n"
        + f"- Budget: {budget}"
        * bool(budget)
    )


def setup(app):
    app.add_directive("exercise-list", ExerciseList)
    return {"parallel_read_safe": True}
