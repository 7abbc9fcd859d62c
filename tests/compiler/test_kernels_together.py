"""A file's kernels are compiled at once, and a fault in one part spares the others."""

from pathlib import Path

import pytest

from reducelab.compiler import clang, nvrtc, ptx
from reducelab.compiler.cpp.source import source_from_text
from reducelab.compiler.ptx import compile_kernels, compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import CompileError

COPY = "__global__ void k(const float* in, float* out, int n) { *out = *in; }\n"


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """The kernels that each run of a compiler was given."""
    monkeypatch.setenv("REDUCELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(ptx, "_recent", {})
    runs = []
    for module in nvrtc, clang:

        def counted(files, kernels, architecture, real=module.compile_bundle):
            runs.append(list(kernels))
            return real(files, kernels, architecture)

        monkeypatch.setattr(module, "compile_bundle", counted)
    return runs


def unit_of(text, kernel="k"):
    return Unit(source_from_text(text, "mine.cu").device_code, Path("mine.cu"), kernel)


def error_of(text):
    with pytest.raises(CompileError) as caught:
        compile_ptx(unit_of(text))
    return caught.value.findings[0]


def test_ten_kernels_cost_one_compile(compiler, compiles):
    text = "template <class T> __global__ void k(T* out) {}\n"
    text += "".join(f"__global__ void k{i}(int* p{i}) {{}}\n" for i in range(8))
    names = ["k<float>", "k<short>", *(f"k{i}" for i in range(8))]
    results = compile_kernels(unit_of(text), names)
    assert len({each.entry for each in results.values()}) == 10
    assert [results[name].parameters[0].dtype for name in names[:3]] == ["f32", "i16", "i32"]
    ptx._recent.clear()
    assert compile_ptx(unit_of(text, "k3")) == results["k3"]
    assert compile_ptx(unit_of(text, "k3")).parameters[0].name == "p3"
    assert compiles == [names]


def test_a_kernel_that_fails_does_not_hide_the_rest(compiler, compiles):
    text = """__device__ int helper() { return nope; }
        __global__ void a(int* p) { *p = helper(); }
        template <class T> __global__ void b(T* p) { *p %= 2; }
        __global__ void c(int* p) { *p = 1; }"""
    results = compile_kernels(unit_of(text), ["a", "b<int>", "b<float>", "c"])
    failed = {k: r.findings[0].lines for k, r in results.items() if isinstance(r, CompileError)}
    assert failed == {"a": (1,), "b<float>": (3,)}
    assert len(compiles) <= 4
    (note,) = compile_ptx(unit_of(text + "\n", "c")).notes
    assert (note.kind, note.lines) == ("left-out", (1,))


@pytest.mark.parametrize("fault", ["int x; atomicAdd(out, nope);", "Nope x;", "float x; x = (1;"])
def test_a_file_that_does_not_compile_costs_one_compile(compiler, compiles, fault):
    finding = error_of(COPY.replace("*out = *in;", fault + " *out = 1;") + "struct Unused {};")
    assert finding.lines == (1,)
    assert len(compiles) == 1


def test_only_the_mark_that_fails_is_dropped_and_a_note_says_so(compiler, compiles):
    body = "\nint name; float sum; *out = sum;"
    text = "#define name other[2]\n" + COPY.replace("*out = *in;", body)
    result = compile_ptx(unit_of(text))
    assert "closing brace.block" in result.text and "unset" in result.text
    assert [(note.kind, note.lines) for note in result.notes] == [("weakened", (3,))]


def test_a_helper_that_returns_past_a_barrier_is_noted():
    helper = "__device__ void step(int n) { if (n) return; __syncthreads(); }\n"
    (note,) = compile_ptx(unit_of(helper + COPY.replace("*out =", "step(n); *out ="))).notes
    assert note.message.startswith("step can return before a barrier")
    assert compile_ptx(unit_of(COPY)).notes == ()


def test_static_shared_memory_is_limited_for_each_kernel(compiler):
    text = """__device__ float twice(int i) {
            __shared__ float tile[8192];
            tile[threadIdx.x] = i; return tile[i]; }
        __global__ void fits(float* p, int i) {
            __shared__ float tile[12288];
            tile[threadIdx.x] = i; *p = tile[i]; }
        __global__ void over(float* p, int i) {
            __shared__ float tile[4097];
            tile[threadIdx.x] = i; *p = tile[i] + twice(i); }"""
    fits, over = compile_kernels(unit_of(text), ["fits", "over"]).values()
    assert fits.entry
    assert over.findings[0].lines == (2, 8)
    assert "49,156 bytes" in over.findings[0].message


def test_parameters_are_described_in_full(compiler):
    text = """#include <cuda_fp16.h>
        enum Mode : short { fast };
        struct Opaque;
        struct Inner { double weight; };
        struct Job { int n; const float* data; char tag[3]; Inner inner; Job* next;
                     static const int limit = 3; __device__ int size() { return n; } };
        #define M 1024
        #define S 1
        #define IN(name) const float4* __restrict__ name
        __global__ void k(IN(in), half2* out, float** rows, Job job, Mode mode, Opaque*) {}"""
    first, out, rows, job, mode, last = compile_ptx(unit_of(text)).parameters
    assert (first.name, first.const, first.element, first.width) == ("in", True, "f32", 4)
    assert (out.const, out.element, out.width, out.itemsize) == (False, "f16", 2, 4)
    assert (rows.dtype, rows.depth, rows.width) == ("f32", 2, 1)
    assert (job.itemsize, job.element, job.pointer) == (40, "other", False)
    assert [(f.name, f.dtype, f.offset, f.count, f.depth) for f in job.fields] == [
        *[("n", "i32", 0, 1, 0), ("data", "f32", 8, 1, 1), ("tag", "i8", 16, 3, 0)],
        *[("inner", "other", 24, 1, 0), ("next", "other", 32, 1, 1)],
    ]
    assert job.fields[3].fields[0].dtype == "f64"
    assert (mode.dtype, last.name) == ("i16", "arg5")


def test_a_missing_header_matters_only_if_the_kernel_needs_it(compiler):
    before = '#include <wb.h>\n#include "cublasLt.h"\ncublasLtHandle_t handle;\n'
    notes = compile_ptx(unit_of(before + "struct Timer { wbTime t; };\n" + COPY)).notes
    assert [note.lines for note in notes if note.kind == "missing-header"] == [(1,), (2,)]
    finding = error_of(before + COPY.replace("*in;", "SCALE;"))
    assert finding.details["missing_headers"] == ["wb.h", "cublasLt.h"]
    assert "-I" in finding.fix


def test_a_macro_may_make_a_kernel_and_its_launcher(compiler):
    text = """#define MAKE(T) __global__ void sum_##T(T* out) { *out = 1; } \\
            void run_##T(T* out) { sum_##T<<<1, 1>>>(out); cudaDeviceSynchronize(); }
        #define CASE(name) static void name() { std::cout << #name; }
        MAKE(float)
        MAKE(int)
        CASE(first);
        #ifdef NEVER
        __global__ void absent() {}
        #endif"""
    source = source_from_text(text, "mine.cu")
    assert [(k.name, k.line) for k in source.definitions] == [("sum_float", 4), ("sum_int", 5)]
    for result in compile_kernels(unit_of(text), source.kernels).values():
        assert "closing brace" in result.text


def test_an_old_shuffle_is_named_with_its_modern_form(compiler):
    finding = error_of(COPY.replace("*in;", "__shfl_xor(*in, 1);"))
    assert "before CUDA 9" in finding.message
    assert "__shfl_xor_sync(0xffffffff" in finding.fix
