import pytest

from reducelab.compiler.cpp.source import source_from_text
from reducelab.compiler.files import read_text
from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit


@pytest.fixture
def compile_file(tmp_path):
    """Saves a file and its headers in a folder of their own, and compiles it as a user's."""

    def compile_file(text, headers=None, *, kernel=None, confined=False, name="mine.cu"):
        for file, contents in {name: text, **(headers or {})}.items():
            path = tmp_path / "work" / file
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        path = tmp_path / "work" / name
        source = source_from_text(read_text(path), path, confined=confined)
        kernel = source.choose_kernel(kernel)
        return compile_ptx(Unit(source.device_code, source.path, kernel, confined=confined))

    return compile_file
