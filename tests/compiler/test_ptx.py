import re
import sys
from pathlib import Path

import numpy as np
import pytest

from reducelab.compiler.ptx import Parameter, compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.errors import CompileError, ReducelabError
from reducelab.sim.kernel import Kernel
from reducelab.sim.memory import Memory
from reducelab.sim.module import Module

KERNELS = Path(__file__).parent / "kernels"
COPY = "__global__ void k(const float* in, float* out, int n) { *out = *in; }\n"
needs_nvrtc = pytest.mark.skipif(sys.platform == "darwin", reason="macOS has no NVRTC")


def errors_of(compile_file, *arguments, **options):
    with pytest.raises(CompileError) as caught:
        compile_file(*arguments, **options)
    return caught.value.findings


def test_the_signature_comes_from_the_compiler(compiler, compile_file):
    text = """
        #include <cuda_fp16.h>
        #include <cuda_bf16.h>
        #include <stdint.h>
        #define COUNT size_t
        struct Pair { float value; int index[100]; };
        namespace lab { namespace {
        template <class T> static __global__ void k(const T* __restrict__, volatile int64_t*, COUNT,
            half*, __nv_bfloat16*, bool, Pair, uint8_t[], double, void*) {}
        } }"""
    ptx = compile_file(text, kernel="k<short>")
    assert [(p.dtype, p.pointer, p.itemsize) for p in ptx.parameters] == [
        *[("i16", True, 2), ("i64", True, 8), ("u64", False, 8), ("f16", True, 2)],
        *[("bf16", True, 2), ("bool", False, 1), ("other", False, 404), ("u8", True, 1)],
        *[("f64", False, 8), ("other", True, 1)],
    ]
    assert ptx.text.count(f".entry {ptx.entry}") == 1
    assert not re.search("reducelab_(signature|entry)", ptx.text)


def test_a_kernel_may_have_no_parameters(compiler, compile_file):
    assert compile_file("__global__ void k() {}").parameters == ()


def test_a_whole_program(compiler, compile_file):
    ptx = compile_file((KERNELS / "whole_program.cu").read_text(), name="my sümme 和.cu")
    assert "largest" in ptx.entry
    assert ptx.parameters[2] == Parameter("i64", False, 8)
    assert f'"{ptx.source}"' in ptx.text


def test_headers_may_hold_host_code_and_the_kernel(compiler, compile_file):
    headers = {
        "util.h": "#pragma once\n#include <iostream>\n#define HD __host__ __device__\n"
        'struct Log { std::ostream& to; };\ninline void say() { std::cout << "x"; }\n',
        "gpu/kernel.cuh": '#include "../util.h"\n#include "util.h"\n'
        "__global__ void k(const float* in, float* out, int n) { *out = twice(*in) + ONE; }",
        "gpu/util.h": "#define ONE 1\n",
    }
    text = '#include "util.h"\nHD float twice(float x) { return 2 * x; }\n'
    text += '#include "gpu\\kernel.cuh"\nint main() { say(); }'
    assert len(compile_file(text, headers).parameters) == 3


def test_defines_folders_and_headers_in_memory(compiler, tmp_path):
    (tmp_path / "disk.h").write_text("typedef T Input;")
    text = '#include <disk.h>\n#include OP\nextern "C" __global__ void reduce(Input*, Output*) {}'
    defines = (("T", "unsigned"), ("OP", '"memory.h"'))
    headers = (("memory.h", "typedef double Output;"),)
    ptx = compile_ptx(Unit(text, Path("a.cu"), "reduce", defines, (tmp_path,), headers))
    assert (ptx.entry, [p.dtype for p in ptx.parameters]) == ("reduce", ["u32", "f64"])


def test_the_architecture_is_the_oldest_that_compiles(compiler, compile_file):
    assert ".target sm_75" in compile_file(COPY).text
    assert ".target sm_80" in compile_file(COPY.replace("*in;", "__reduce_add_sync(~0U, n);")).text


def test_a_built_in_s_instruction_has_its_caller_s_line_under_clang(monkeypatch, compile_file):
    monkeypatch.setenv("REDUCELAB_COMPILER", "clang")
    ptx = compile_file("\n\n" + COPY.replace("*in;", "\n__shfl_down_sync(~0U, *in, 1);"))
    assert re.findall(r"\.loc\s+1 (\d+)", ptx.text.partition("shfl.sync")[0])[-1] == "4"
    assert ptx.text.count(".file") == 1


@needs_nvrtc
def test_our_built_ins_for_clang_compute_what_cuda_s_do(monkeypatch, compile_file):
    results = []
    for compiler in ("nvrtc", "clang"):
        monkeypatch.setenv("REDUCELAB_COMPILER", compiler)
        ptx = compile_file((KERNELS / "builtins.cu").read_text())
        memory = Memory()
        source = memory.adopt(np.linspace(-3.3, 4.1, 32, dtype=np.float32), "in")
        out = memory.adopt(np.zeros(100 * 32), "out")
        arguments = [np.uint64(source), np.uint64(out), np.int32(32)]
        kernel = Kernel(Module(ptx.text, memory, ptx.source), ptx.entry)
        assert not kernel.launch((1, 1, 1), (32, 1, 1), arguments).findings
        results.append(memory.read(out, 100 * 32 * 8).view(np.float64).reshape(100, 32))
    assert results[0].any(axis=1).sum() > 70
    np.testing.assert_allclose(results[1], results[0], rtol=1e-6)


CUB = """#include <cub/cub.cuh>
#include <cstdint>
#include <limits>
using namespace std;
__global__ void k(const int64_t* in, int64_t* out, int n) {
  __shared__ cub::BlockReduce<int64_t, 64>::TempStorage block;
  __shared__ cub::WarpReduce<int64_t>::TempStorage warp;
  out[0] = cub::BlockReduce<int64_t, 64>(block).Reduce(*in, cuda::maximum<>{});
  out[1] = cub::WarpReduce<int64_t>(warp).Sum(numeric_limits<int>::max());
}"""


@needs_nvrtc
def test_cub_compiles_beside_our_standard_headers(monkeypatch, compile_file):
    monkeypatch.setenv("REDUCELAB_COMPILER", "nvrtc")
    assert "shfl.sync" in compile_file(CUB, confined=True).text


def test_clang_says_that_it_has_no_cub(monkeypatch, compile_file):
    monkeypatch.setenv("REDUCELAB_COMPILER", "clang")
    (finding,) = errors_of(compile_file, CUB)
    assert finding.lines == (1,)
    assert "needs NVRTC" in finding.message


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("int main() {\n}\n" + COPY.replace("*in", "\nnope"), 4, "nope"),
        ("\n" + COPY.replace("*in;", "*in"), 2, ";"),
        ("float host(float x) { return x; }\n" + COPY.replace("*in", "host(1)"), 2, "host"),
        ('\n#include "outer.h"\n' + COPY.replace("*in", "f()"), 2, "in bad.h, line 2"),
        ('#include "late.h"\n\n' + COPY.replace("*in", "get(*in)"), 3, "in late.h, line 1"),
        ("\n" + COPY.replace("}", ""), 2, "}"),
    ],
)
def test_errors_point_at_the_user_s_line(compiler, compile_file, text, line, words):
    headers = {
        "outer.h": '#include "bad.h"',
        "bad.h": "\n__device__ int f() { return nope; }",
        "late.h": "template <class T> __device__ T get(T x) { return x.value; }",
    }
    finding = errors_of(compile_file, text, headers)[0]
    assert (finding.kind, finding.lines) == ("compile-error", (line,))
    assert words in finding.message


@pytest.mark.parametrize("kernel", ["k<float>", "helper"])
def test_a_name_that_is_no_kernel_is_an_error(compiler, compile_file, kernel):
    text = "__device__ void helper(int* a) {}\ntemplate <int B> " + COPY
    assert kernel in errors_of(compile_file, text, kernel=kernel)[0].message


def test_an_unknown_compiler_is_refused(monkeypatch, compile_file):
    monkeypatch.setenv("REDUCELAB_COMPILER", "gcc")
    with pytest.raises(ReducelabError, match="nvrtc or clang"):
        compile_file(COPY)


@pytest.mark.parametrize(
    ("before", "value"),
    [
        ("#define T float\n#define min(a, b) a\n#include <algorithm>\n", "min(-INFINITY, 1)"),
        ("#include <iostream>\nusing namespace std;\n", "max(n, 3) + std::abs(*in) + log2(n)"),
        ("#include <stdio.h>  \n#include <math.h>  // sqrt\n\n", "1"),
        ("void host() {\n#define ONE 1\n}\n#if ONE  // on\n#endif  \n", "ONE"),
        ("#include <cublas_v2.h>\n", "__half2float(__float2half(*in))"),
        ("typedef unsigned int uint;\n", "uint32_t(n) + uint(INT_MAX) + pow(2, n)"),
        ("PYBIND11_MODULE(name, m) { m.def(); }\nstd::mt19937 generator(1);\n", "1"),
    ],
)
def test_what_nvcc_users_take_for_granted(compiler, compile_file, before, value):
    assert "st.global" in compile_file(before + COPY.replace("*in;", f"{value};")).text


@pytest.mark.parametrize(
    "text",
    [
        "#include <curand_kernel.h>\n__global__ void fill(curandState* s) { curand(s); }\n" + COPY,
        'extern "C" int host() { std::cout << 1; }\nextern "C" ' + COPY,
        "#define KERNEL __global__ void\n" + COPY.replace("__global__ void", "KERNEL"),
        COPY + "int main() { thrust::for_each(a, b, [] __device__(int) {}); }",
        COPY + "static void timed(benchmark::State& s) {}\nBENCHMARK(timed)->Range(1, 8);",
        "struct F { __host__ __device__ int operator()() { return thrust::max(1, 2); } };" + COPY,
        COPY + "#define LAUNCHER(f) void f() { \\\n k<<<1, 1>>>(0, 0, 0); }\nLAUNCHER(go)\n",
    ],
    ids=[
        "another kernel",
        "extern C",
        "a macro",
        "a device lambda",
        "a host macro",
        "a functor",
        "a launcher",
    ],
)
def test_the_kernel_is_found_among_what_only_nvcc_compiles(compiler, compile_file, text):
    assert "st.global" in compile_file(text).text


def test_a_mark_that_does_not_compile_is_dropped(compiler, compile_file):
    text = "#define SHARED __shared__ float\n" + COPY.replace("*out", "SHARED a; a = 1; *out")
    assert "st.global" in compile_file(text).text
