"""Kernels in files as people keep them: under other suffixes, in Python strings, in notebooks."""

import json

import pytest

from reducelab.compiler.cpp.launch import Value
from reducelab.compiler.ptx import compile_kernels, compile_ptx
from reducelab.compiler.sources import launches_of, read_sources
from reducelab.errors import CompileError, ReducelabError

BROKEN = "__global__ void k(float* out, int n) {\n    *out = nope;\n}\n"


@pytest.fixture
def read(tmp_path):
    def read(name, text, **options):
        (tmp_path / name).write_text(text, "utf-8")
        return read_sources(tmp_path / name, **options)

    return read


def faulty_line(source):
    with pytest.raises(CompileError) as caught:
        compile_ptx(source.unit("k"))
    return caught.value.findings[0].lines[0]


def line_with(word, text):
    return next(number for number, line in enumerate(text.split("\n"), 1) if word in line)


@pytest.mark.parametrize("name", ["a.c", "a.cpp", "a.CUH"])
def test_folders_and_macros_are_given_as_to_nvcc(compiler, read, tmp_path, name):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "types.h").write_text("typedef short Item;")
    text = """#pragma once
        #include "types.h"
        #if FAST
        __global__ void fast(Item* out) { *out = SIZE; }
        #else
        __global__ void slow(Item* out) {}
        #endif"""
    (source,) = read(name, text, include_dirs=[tmp_path / "inc"], defines=["FAST", "SIZE=4"])
    assert (source.kernels, source.switched_off) == (("fast",), ["slow"])
    assert compile_ptx(source.unit("fast")).parameters[0].dtype == "i16"
    assert not source.has_host_code
    assert read(name, text + "\nint main() {}")[0].has_host_code


def test_each_overload_can_be_compiled(compiler, read):
    text = "__global__ void k(const float* a) {}\n__global__ void k(int* b, int n = 1) {}"
    (source,) = read("a.cu", text)
    results = compile_kernels(source.unit("k"), source.definitions[0].signatures)
    assert [[p.name for p in ptx.parameters] for ptx in results.values()] == [["a"], ["b", "n"]]


@pytest.mark.parametrize(
    "script",
    [
        f'import os\nos.abort()\nmod = SourceModule("""\n{BROKEN}""")',
        f'code = r"""{BROKEN}"""\nprint "old"\nk = cp.RawKernel(code, "k")',
        f'src = """\\\n{BROKEN}"""\nload_inline("m", cpp_sources="void f();", cuda_sources=[src])',
        'code = ("__global__ void k(float* out, int n) {\\n"\n\n "*out = nope;\\n"\n "}")',
        '\n\ncode = "#define A 1\\n__global__ void k(float* out, int n) {\\n*out = nope;\\n}"',
        f'body = """{BROKEN}"""\n\nhead = "#define A 1\\n"\nSourceModule(head + body)',
        f'def build():\n    return SourceModule(textwrap.dedent("""\n{BROKEN}"""))',
    ],
)
def test_a_string_s_lines_are_the_python_file_s(read, script):
    (source,) = read("a.py", script)
    line = line_with("nope", script)
    assert faulty_line(source) == line
    assert "nope" in source.text.split("\n")[line - 1]
    assert source.has_host_code


@pytest.mark.parametrize(
    "filled",
    [
        '"""__global__ void k(%s* out) { *out = %d %% 999; }""" % (T, 2 * B)',
        '"""__global__ void k(%(t)s* out) { *out = %(b)d; }""" % {"t": T, "b": B * 2}',
        '"""__global__ void k(%(T)s* out) { *out = 2 * %(B)d; }""" % locals()',
        'f"""__global__ void k({T}* out) {{ *out = {B * 2}; }}"""',
        '"""__global__ void k({t}* out) {{ *out = {}; }}""".format(2 * B, t=T)',
        'Template("__global__ void k($t* out) { *out = ${b}; }").substitute(t=T, b=256)',
        '"__global__ void k(TYPE* out) { *out = 256; }".replace("TYPE", T)',
    ],
)
def test_strings_are_filled_with_constants(read, filled):
    (source,) = read("a.py", f'T = "short"\nB = 1 << 7\nSourceModule({filled})')
    ptx = compile_ptx(source.unit("k"))
    assert ptx.parameters[0].dtype == "i16"
    assert " 256;" in ptx.text


def test_a_value_that_is_not_constant_can_be_given_as_a_macro(read):
    script = 'size = ask()\nSourceModule("__global__ void k(int* p) { *p = %d; }" % size)'
    assert faulty_line(read("a.py", script)[0]) == 2
    assert " 123;" in compile_ptx(read("a.py", script, defines=["size=123"])[0].unit("k")).text


@pytest.mark.parametrize(
    "call",
    [
        "k(out, np.int32(n), block=(B, 2, 1), grid=((n + B - 1) // B, 1), shared=4 * B)",
        "k(((n + B - 1) // B,), (B, 2), (out, n), shared_mem=4 * B)",
    ],
)
def test_a_python_launch_is_read(read, call):
    script = f'k = SourceModule("""{BROKEN}""").get_function("k")\nB = 128\n'
    (source,) = read("a.py", script + f"def run(n):\n    {call}\nrun(1000)")
    (launch,) = launches_of(source)
    assert launch.grid[0] == Value(8, "(n + 128 - 1) // 128")
    assert [each.number for each in (*launch.block, launch.shared)] == [128, 2, 1, 512]
    assert launch.line == 7


def test_a_method_launches_what_the_constructor_compiled(read):
    script = f"""class Sum:
    def __init__(self, threads=64):
        self.threads, self.k = threads, SourceModule({BROKEN!r}).get_function("k")
    def run(self, out, n):
        self.k(out, n, block=(self.threads, 1, 1))"""
    assert launches_of(read("a.py", script)[0])[0].block[0].number == 64


def test_a_script_may_read_its_kernel_from_a_file(read):
    read("k.cu", BROKEN)
    script = "k = SourceModule(open('k.cu').read()).get_function('k')\nk(a, block=(64, 1, 1))"
    (source,) = read("a.py", script)
    assert (source.path.name, launches_of(source)[0].block[0].number) == ("k.cu", 64)


@pytest.mark.parametrize("indent", [1, None])
def test_a_notebook_s_cells_keep_the_file_s_lines(read, indent):
    cells = [
        "!nvcc --version\n%load_ext nvcc4jupyter",
        "%%writefile types.h\ntypedef float Item;",
        '%%writefile a.cu\n#include "types.h"\n__global__ void k(Item* p) {}\n'
        "int main() { k<<<2, 32>>>(0); }",
        "%%cuda\n" + BROKEN,
        'mod = SourceModule("""\n' + BROKEN.replace("nope", "never") + '""")',
    ]
    cells = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    text = json.dumps({"cells": cells}, indent=indent)
    first, second, third = read("a.ipynb", text)
    assert compile_ptx(first.unit("k")).parameters[0].dtype == "f32"
    assert first.definitions[0].line == line_with("Item* p", text)
    assert launches_of(first)[0].line == line_with("<<<", text)
    assert faulty_line(second) == line_with("nope", text)
    assert faulty_line(third) == line_with("never", text)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.py", "from numba import cuda\n@cuda.jit\ndef k(x): pass", "Numba"),
        ("a.py", "import triton\n@triton.jit\ndef k(x): pass", "Triton"),
        ("a.py", "print(1)", "no CUDA kernel"),
        ("a.py", 'x = """\n' + BROKEN, "line 1: not valid Python"),
        ("a.ipynb", "[1, 2", "not a notebook"),
    ],
)
def test_a_file_with_no_cuda_gets_one_line(read, name, text, words):
    with pytest.raises(ReducelabError, match=words):
        read(name, text)
