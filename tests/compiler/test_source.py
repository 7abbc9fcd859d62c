from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.compiler.cpp.source import read_source, source_from_text
from reducelab.compiler.files import MAX_SOURCE_BYTES
from reducelab.errors import ReducelabError

PROGRAM = (Path(__file__).parent / "kernels" / "whole_program.cu").read_text()
SHAPE = "(const float* in, float* out, int n) {}\n"


def choose(text, name=None):
    return source_from_text(text, "mine.cu").choose_kernel(name)


def test_host_code_is_blanked_and_device_code_keeps_its_lines():
    source = source_from_text(PROGRAM, "mine.cu")
    assert source.kernels == ("initialise", "largest")
    assert "<<<" not in source.device_code
    assert "main" not in source.device_code
    pairs = zip(PROGRAM.split("\n"), source.device_code.split("\n"), strict=True)
    assert all(before == after for before, after in pairs if "threadIdx" in before)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1251", "gbk", "shift_jis"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_any_editor_s_file_gives_the_same_ptx(compile_file, encoding, newline):
    text = "// сумма\n// reducelab: block=64\n__global__ void k" + SHAPE
    assert compile_file(text.replace("\n", newline).encode(encoding)) == compile_file(text)


def test_a_comment_whose_last_byte_is_a_backslash_hides_no_code(compile_file):
    text = "// 配列の表\n__global__ void k" + SHAPE
    assert compile_file(text.encode("shift_jis")) == compile_file(text)


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("__global__ void only(int* a) {}", None, "only"),
        (f"__global__ void a(int*, int*, float) {{}}\n__global__ void b{SHAPE}", None, "b"),
        (f"// reducelab: kernel=a\n__global__ void a{SHAPE}__global__ void b{SHAPE}", None, "a"),
        (f"// reducelab: kernel=a\n__global__ void a{SHAPE}__global__ void b{SHAPE}", "b", "b"),
        (f"#if 0\n__global__ void a{SHAPE}#else\n__global__ void b{SHAPE}#endif\n", None, "b"),
        (f"namespace x {{ template <int B> __global__ void a{SHAPE} }}", "a<2>", "x::a<2>"),
        (f"template <int B = 64> __global__ void a{SHAPE}", None, "a<>"),
        (f'extern "C" __launch_bounds__(64, 2) __global__ void a{SHAPE}', None, "a"),
        (f"#define KERNEL __global__\nKERNEL void a{SHAPE}", None, "a"),
        (f"void __global__ a{SHAPE}", None, "a"),
        (f"__global__ void a(const float*, float*, int);\n__global__ void a{SHAPE}", None, "a"),
    ],
)
def test_choosing_a_kernel(text, name, expected):
    assert choose(text, name) == expected


@pytest.mark.parametrize(
    ("text", "name", "complaint"),
    [
        (f"__global__ void a{SHAPE}__global__ void b{SHAPE}", None, "several kernels: a, b"),
        (f"__global__ void a{SHAPE}", "c", "choose from a"),
        (f"template <class T, int B> __global__ void a{SHAPE}", None, "a<class T, int B> is a"),
        ("int main() {}", None, "has no kernel"),
        ("", None, "has no kernel"),
        (f"__global__ void a{SHAPE}", "a\n#include <x>", "cannot be"),
    ],
)
def test_an_unclear_choice_is_explained(text, name, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        choose(text, name)


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [(b" " * (MAX_SOURCE_BYTES + 1), "larger than 2 MiB"), (b"\x7fELF\0", "not a text file")],
    ids=["huge", "binary"],
)
def test_what_is_not_source_is_refused(tmp_path, contents, complaint):
    (tmp_path / "a.cu").write_bytes(contents)
    with pytest.raises(ReducelabError, match=complaint):
        read_source(tmp_path / "a.cu")


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(ReducelabError, match="cannot read"):
        read_source(tmp_path / "absent.cu")
    with pytest.raises(ReducelabError, match="not a file"):
        read_source(tmp_path)


@given(st.integers(0, len(PROGRAM)), st.integers(0, 200), st.text('{}()<>;#/*"\n é', max_size=4))
def test_a_damaged_program_keeps_its_line_count(start, length, junk):
    text = PROGRAM[:start] + junk + PROGRAM[start + length :]
    assert source_from_text(text, "mine.cu").device_code.count("\n") == text.count("\n")


def test_a_semicolon_after_a_kernel_does_not_hide_it():
    text = "__global__ void mine(const float* in, float* out, int n) {\n  *out = 1;\n};\n"
    assert source_from_text(text, "a.cu").kernels == ("mine",)


def test_an_aligned_struct_is_not_taken_for_a_host_function():
    text = "struct __align__(8) Best { float value; int at; };\n__global__ void k(Best* p) {}"
    assert source_from_text(text, Path("k.cu")).device_code == text
