"""The built-in course and its earlier editions, each of which is a pack with a name of its own.

Before a release changes what a released exercise asks, archive course/ here as editionN.tar.xz,
add its name below, and give course/pack.toml the next one.
"""

import atexit
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from reducelab.classroom.pack import BUILT_IN, Pack, load_pack
from reducelab.errors import ReducelabError

EDITIONS = ("The parallel reduction", "The parallel reduction, edition 2")
"""Their names, oldest first. The last is in course/."""


@cache
def built_in(name: str = EDITIONS[-1]) -> Pack:
    if name == EDITIONS[-1]:
        return load_pack()
    folder = Path(tempfile.mkdtemp(prefix="reducelab-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with tarfile.open(BUILT_IN.with_name(f"edition{EDITIONS.index(name) + 1}.tar.xz")) as archive:
        for entry in archive:
            if file := archive.extractfile(entry):
                (folder / entry.name).parent.mkdir(exist_ok=True)
                (folder / entry.name).write_bytes(file.read())
    return load_pack(folder)


def open_pack(path: Path | None, edition: int | None) -> Pack:
    """The one that `--pack` or `--edition` names."""
    if edition is None:
        return load_pack(path) if path else built_in()
    if path:
        raise ReducelabError("--edition is for the built-in exercises; leave it out with --pack")
    if not 1 <= edition <= len(EDITIONS):
        raise ReducelabError(f"there is no edition {edition}; choose from 1 to {len(EDITIONS)}")
    return built_in(EDITIONS[edition - 1])


def is_built_in(pack: Pack) -> bool:
    return pack.name in EDITIONS and pack.path == built_in(pack.name).path
