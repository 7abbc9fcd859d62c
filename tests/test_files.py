import errno
import sys
from pathlib import Path

import pytest

from reducelab.errors import ReducelabError
from reducelab.files import check_picture_path, write_file


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "plot.png"
    path.write_text("old")

    def fill_the_disk(draft, data):
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(ReducelabError, match=r"plot\.png: No space left"):
        write_file(path, b"new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(sys.platform == "win32", reason="links and modes are POSIX's")
def test_writing_keeps_a_link_and_a_mode(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    write_file(link, "é")
    assert link.is_symlink()
    assert target.read_bytes() == "é".encode()
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.gif", "must end in"), ("no/a.png", "there is no folder"), ("folder.png", "is a folder")],
)
def test_a_bad_picture_path_is_refused(tmp_path, name, cause):
    (tmp_path / "folder.png").mkdir()
    with pytest.raises(ReducelabError, match=cause):
        check_picture_path(tmp_path / name)
