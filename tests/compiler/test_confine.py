import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.compiler.cpp import confine
from reducelab.compiler.cpp.bundle import bundle
from reducelab.compiler.unit import Unit
from reducelab.errors import CompileError

KERNEL = "\n__global__ void k(const int* in, int* out, int n) { *out = 1; }\n"


@pytest.fixture
def outside(tmp_path):
    """A header beside the submission's folder. Reading it puts its words in the errors."""
    path = tmp_path / "outside.h"
    path.write_text("#error private words\n")
    return path.as_posix()


def refusal(compile_file, text, headers=None):
    with pytest.raises(CompileError) as caught:
        compile_file(text + KERNEL, headers, confined=True)
    assert "private" not in str(caught.value.findings)
    return caught.value.findings[0]


def test_a_trusted_file_may_include_anything(compiler, compile_file, outside):
    with pytest.raises(CompileError, match="private words"):
        compile_file(f'#include "{outside}"' + KERNEL)


@pytest.mark.parametrize(
    "text",
    [
        '#include "@"',
        "#include <@>",
        '#include "../outside.h"',
        '#include "..\\outside.h"',
        "#include <cub/../../../../../../../../../../../..@>",
        '#define FILE "@"\n#include FILE',
        '#define JOIN(a, b) a##b\n#define AB "@"\n#include JOIN(A, B)',
        '#inc\\\nlude "@"',
        '#inc\\ \t\nlude "@"',
        '%:include "@"',
        '#/* a\n */include "@"',
        '/* a */ #include "@"',
        '\f#include "@"',
        '#include_next "@"',
        '#import "@"',
        'const char data[] = {\n#embed "@"\n};',
        '#line 1 "@"',
        '# 1 "@"',
        '#if __has_include("@")\n#error private\n#endif',
        '#define JOIN(a, b) a##b\n#if JOIN(__has_, include)("@")\n#error private\n#endif',
        '__device__ void f() { asm(".inc" "bin \\"@\\""); }\n__global__ void g() { f(); }',
        '__global__ void g() { asm(".file 9 \\"@\\""); }',
    ],
)
def test_no_spelling_reaches_outside(compiler, compile_file, outside, text):
    text = text.replace("@", outside)
    for finding in (
        refusal(compile_file, text),
        refusal(compile_file, '#include "own.h"', {"own.h": text}),
    ):
        assert finding.kind == "compile-error"
        assert finding.message.endswith(confine.MESSAGE) or "JOIN(__has_" in text


@pytest.mark.parametrize("text", ['??=include "@"', '#inc??/\nlude "@"', '#\\u0069nclude "@"'])
def test_nor_does_a_disguise(compiler, compile_file, outside, text):
    assert refusal(compile_file, text.replace("@", outside)).lines


def test_links_are_followed_before_they_are_judged(compiler, compile_file, outside, tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "link.h").symlink_to(outside)
    (tmp_path / "work" / "up").symlink_to(tmp_path)
    (tmp_path / "work" / "loop.h").symlink_to("loop.h")
    for name in ("link.h", "up/outside.h", "loop.h", "../absent.h"):
        finding = refusal(compile_file, f'\n#include "{name}"')
        assert (finding.lines, finding.message) == ((2,), confine.MESSAGE)


def test_clang_s_pragmas_cannot_tell_that_a_file_exists(monkeypatch, compile_file, outside):
    monkeypatch.setenv("REDUCELAB_COMPILER", "clang")
    assert "not found" in refusal(compile_file, f'#pragma GCC dependency "{outside}"').message


def test_the_cache_gives_nothing_that_a_trusted_compile_left(compile_file, tmp_path):
    (tmp_path / "outside.h").write_text("#define ANSWER 42\n")
    assert compile_file('#include "../outside.h"' + KERNEL).entry
    assert refusal(compile_file, '#include "../outside.h"').message == confine.MESSAGE


def test_honest_files_are_unharmed(compiler, compile_file):
    text = """// We include our own header, and import nothing.
        #include <stdio.h>
        #include <cuda_fp16.h>  // for half
        #include "lib/a.h"
        /*
        #include "../old.h"
        */
        #define NAME(x) \\
          x##_sum
        __global__ void k(const half* in, Out* out, int include) {
          int NAME(block) = 0;
          for (int _ = 0; _ < include; _++) block_sum += __LINE__;
          *out = block_sum;
          static_assert(__LINE__ == 14);
        }"""
    headers = {"lib/a.h": '#include "../b.h"', "b.h": "typedef double Out;"}
    ptx = compile_file(text, headers, confined=True)
    assert [p.dtype for p in ptx.parameters] == ["f16", "f64", "i32"]


PIECES = ["#", "%:", "inc", "lude", "include", "\\", "\n", " ", "/*", "*/", '"x"', "??/", "\r"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_directive_name_survives_splicing(tmp_path, text):
    safe = bundle(Unit(text, tmp_path / "a.cu", confined=True)).text
    assert not re.search(r"\binclude\b", re.sub(r"(\\|\?\?/)[ \t]*[\r\n]", "", safe))
