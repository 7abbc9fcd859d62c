"""The folder that `optimize` writes. It replaces or removes only its own unedited files."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path

from reducelab.errors import ReducelabError
from reducelab.files import write_file
from reducelab.validation import validate

DIGESTS = ".reducelab-steps.json"
STEP = re.compile(r"\d\d_\w+(\.new\d*)?\.cu")


class Folder:
    def __init__(self, path: Path, keep: Path | None = None) -> None:
        """`keep` is the user's even if an earlier run wrote it."""
        nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
        if not nearest.is_dir():
            raise ReducelabError(f"cannot write to {path}: {nearest} is a file; name a folder")
        if not os.access(nearest, os.W_OK):
            raise ReducelabError(f"cannot write to {path}: permission denied; choose another")
        self.path = path
        self._known = self._read_digests()
        present = sorted(path.iterdir()) if path.is_dir() else []
        self._ours = [each for each in present if self._is_ours(each, keep)]
        self._theirs = [each.name for each in present if each not in self._ours]
        self.left = [name for name in self._theirs if STEP.fullmatch(name) or name in self._known]
        """The user's files that could be taken for this run's."""

    def name_for(self, name: str) -> str:
        """`name`, or one beside it if that is the user's."""
        stem, suffix = Path(name).stem, Path(name).suffix
        taken = {each.lower() for each in self._theirs}  # as a Mac or Windows compares them
        if name.lower() not in taken:
            return name
        self.left += [name] * (name not in self.left)
        others = (f"{stem}.new{k if k > 1 else ''}{suffix}" for k in count(1))
        return next(each for each in others if each.lower() not in taken)

    def write(self, files: Mapping[str, bytes]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        new = {name: [_digest(content)] for name, content in files.items()}
        # Until the end, the list has both runs' files, so that an interruption strands none.
        self._save({k: self._known.get(k, []) + new.get(k, []) for k in (*self._known, *new)})
        for name, content in files.items():
            write_file(self.path / name, content)
        for stale in self._ours:
            if stale.name not in files:
                stale.unlink(missing_ok=True)
        self._save({name: [] for name in self.left} | new)

    def _is_ours(self, file: Path, keep: Path | None) -> bool:
        if file.name not in self._known or file.is_symlink() or not file.is_file():
            return False
        kept = keep is not None and keep.exists() and file.samefile(keep)
        return not kept and _digest(file.read_bytes()) in self._known[file.name]

    def _read_digests(self) -> dict[str, list[str]]:
        """If the list is lost or damaged, every file counts as the user's."""
        with suppress(OSError, ValueError, ReducelabError):
            listed = json.loads((self.path / DIGESTS).read_bytes())
            return validate(listed, dict[str, list[str]], DIGESTS)
        return {}

    def _save(self, digests: dict[str, list[str]]) -> None:
        write_file(self.path / DIGESTS, json.dumps(digests, indent=1) + "\n")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
