"""What Canvas, Moodle and Blackboard put before the name of each file in a download."""

import re
import unicodedata
from typing import Literal, NamedTuple

Platform = Literal["canvas", "anonymous", "moodle", "blackboard", ""]
"""`anonymous` is Canvas with names hidden, whose ids are in no roster."""

_CANVAS_FILE = r"_(?:\d{%d,}_|(?=(?:text|link)\.html$))"
_PREFIXES: dict[Platform, str] = {
    "anonymous": r"(?P<late>late_)?(?P<name>anon_(?P<id>[a-z0-9]+))" + _CANVAS_FILE % 1,
    "blackboard": r"(?P<name>.+?)_attempt_\d{4}(?:-\d\d){5}(?:_|(?=\.txt$))",
    "moodle": r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]+_?",
    "canvas": r"(?P<name>\D.*?)_(?P<late>late_)?(?P<id>\d+)" + _CANVAS_FILE % 3,
}


class Download(NamedTuple):
    platform: Platform
    name: str
    """Blackboard's has the assignment's title before the username."""
    id: str
    late: bool
    file_name: str
    """What the student called it."""


def read_download(file_name: str) -> Download | None:
    file_name = unicodedata.normalize("NFC", file_name)  # macOS spells an accent as two characters
    for platform, prefix in _PREFIXES.items():
        if found := re.match(prefix, file_name, re.IGNORECASE):
            parts, rest = found.groupdict(), file_name[found.end() :]
            late = bool(parts.get("late"))
            return Download(platform, parts["name"], parts.get("id", ""), late, rest)
    return None


def own_name(file_name: str) -> str:
    download = read_download(file_name)
    return download.file_name if download else file_name
