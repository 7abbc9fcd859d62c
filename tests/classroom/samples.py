"""Files and zips for the classroom's tests."""

import io
import zipfile
from pathlib import Path

from reducelab.classroom.judge import judge
from reducelab.classroom.mark import MarkRequest
from reducelab.classroom.pack import load_pack

PACK = load_pack()
NOWHERE = Path(__file__).with_name("no-such-folder")


def solved(name):
    exercise = PACK.find(name)
    return exercise.handout(PACK.solution(exercise))


def started(name):
    exercise = PACK.find(name)
    return exercise.handout(exercise.starter)


def mark_file(name, text, headers=()):
    data = text if isinstance(text, bytes) else text.encode()
    return judge(MarkRequest(PACK.find(name), data, headers), NOWHERE)


def mark_code(name, code):
    return mark_file(name, PACK.find(name).handout(code))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
