"""Writing files, so that a failure never costs the file that was there before."""

import os
import shutil
from pathlib import Path

from reducelab.errors import ReducelabError

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")


def check_writable(path: Path) -> None:
    """Refuse now, before any long work, a path that `write_file` would refuse."""
    if path.is_dir():
        problem = "it is a folder; name a file"
    elif not path.parent.is_dir():
        problem = f"there is no folder {path.parent}; create it, or choose another path"
    elif not os.access(path if path.exists() else path.parent, os.W_OK):
        problem = "permission denied; choose another path"
    else:
        return
    raise ReducelabError(f"cannot write {path}: {problem}")


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise ReducelabError(f"cannot draw {path}: its name must end in .png, .svg or .pdf")
    check_writable(path)


def write_file(path: Path, content: bytes | str) -> None:
    """Write the whole file or none of it. Text is written as UTF-8."""
    check_writable(path)
    data = content.encode() if isinstance(content, str) else content
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device must not be replaced.
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise ReducelabError(f"cannot write {path}: {error.strerror}") from error


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".reducelab-{os.urandom(6).hex()}.part")
    try:
        draft.write_bytes(data)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
