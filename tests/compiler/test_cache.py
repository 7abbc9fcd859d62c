import subprocess
import sys

import pytest

from reducelab.compiler import cache, ptx

TEXT = '#include "type.h"\n__global__ void k(const Input* in, float* out, int n) {}'
FLOAT = {"type.h": "typedef float Input;"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REDUCELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(ptx, "_recent", {})
    return tmp_path / "cache"


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "text", [TEXT, TEXT.replace('#include "type.h"', '#define H "type.h"\n#include H')]
)
def test_a_changed_header_is_noticed(compiler, compile_file, text):
    assert compile_file(text, FLOAT).parameters[0].dtype == "f32"
    assert compile_file(text, {"type.h": "typedef short Input;"}).parameters[0].dtype == "i16"


def test_a_hit_loads_no_compiler(compile_file, tmp_path):
    entry = compile_file(TEXT, FLOAT).entry
    script = f"""
import pathlib, sys
from reducelab.compiler.ptx import Unit, compile_ptx
print(compile_ptx(Unit({TEXT!r}, pathlib.Path(sys.argv[1]), "k")).entry)
print(*(m for m in ("subprocess", "importlib.metadata", "tree_sitter") if m in sys.modules))"""
    command = [sys.executable, "-c", script, tmp_path / "work" / "mine.cu"]
    assert subprocess.check_output(command, text=True).split() == [entry]


def test_a_damaged_entry_is_compiled_again(compile_file, folder):
    first = compile_file(TEXT, FLOAT)
    for entry in entries(folder):
        entry.write_bytes(entry.read_bytes().replace(b"32", b"64"))
    ptx._recent.clear()
    assert compile_file(TEXT, FLOAT) == first


def test_an_unwritable_cache_is_harmless(compile_file, folder):
    folder.write_text("a file where the folder should be")
    assert len(compile_file(TEXT, FLOAT).parameters) == 3


def test_the_cache_stays_under_its_limit(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 64_000)
    for number in range(200):
        cache.store(cache.key_for(number), bytes(1000))
    assert 32_000 < sum(path.stat().st_size for path in entries(folder)) <= 64_000
