"""What the PTX says of a kernel before it runs."""

from pathlib import Path

import pytest

from reducelab.compiler.ptx import compile_ptx
from reducelab.compiler.unit import Unit
from reducelab.sim.ptx.narrow_index import narrow_indices
from reducelab.sim.ptx.pointers import pointer_uses
from reducelab.sim.ptx.program import load_program
from reducelab.sim.ptx.value_path import value_path


def program(text, **options):
    ptx = compile_ptx(Unit(text, Path("kernel.cu"), **options))
    return load_program(ptx.text, ptx.entry, ptx.source)


def test_each_pointer_is_read_written_or_updated(compiler):
    kernel = program("""
    __device__ __noinline__ void put(float* to, float v) { *to = v; }
    __global__ void reduce(float* out, size_t n, float* in, int* where, int* count, float* both,
                           float* unused) {
        for (size_t i = threadIdx.x; i < n; i += 32) put(out + where[i], both[i] += in[i + n]);
        atomicAdd(count, 1);
    }""")
    assert pointer_uses(kernel) == {
        0: {"write"},
        2: {"read"},
        3: {"read"},
        4: {"atomic"},
        5: {"read", "write"},
    }


MAXIMUM = """__device__ float larger(float a, float b) { return a > b ? a : b; }
__global__ void reduce(const double* in, double* out, int* visits, int n) {
    __shared__ float tile[32];
    float best = 0.5f;
    visits[threadIdx.x] += 1;
    for (int i = threadIdx.x; i < n; i += 32)
        best = larger(best, in[i]);
    tile[threadIdx.x] = best;
    __syncthreads();
    if (threadIdx.x == 0)
        *out = tile[n % 32];
}"""


def test_the_path_from_input_to_output_leaves_out_other_work(compiler):
    path = value_path(program(MAXIMUM), [0], [1])
    assert (path.loads, path.stores, path.narrowings) == ((7,), (11,), (7,))
    assert set(path.lines) == {1, 7, 8, 11}


def test_an_identity_is_found_at_its_declaration_in_unoptimised_code():
    path = value_path(program(MAXIMUM, optimised=False), [0], [1])
    assert (path.constants, path.narrowings) == ((4,), (7,))


@pytest.mark.parametrize(
    "head",
    [
        "for (unsigned k = n; k >= 0; k /= 2) {",
        "for (unsigned k = 0; k < n; k += in[0]) { if (in[k] == 7) break;",
        "for (unsigned k = 0; k != n; k += 2) {\n if (in[k] == 7) break;",
    ],
)
def test_a_loop_is_placed_at_its_head_and_not_in_a_helper(head, compiler):
    kernel = program(f"""__device__ void add(int* to, int v) {{ atomicAdd(to, v); }}
    __global__ void reduce(const int* in, int* out, unsigned n) {{
        {head}
            add(out, in[k]);
        }}
    }}""")
    assert {loop.place.line for loop in kernel.dataflow.loops.values()} == {3}


THREAD = "blockIdx.x * blockDim.x + threadIdx.x"


@pytest.mark.parametrize(
    ("size", "code", "noted"),
    [
        ("size_t", f"int i = {THREAD}; if (i < n)", True),
        ("long long", f"size_t i = {THREAD}; if (i < n)", True),
        ("size_t", "for (unsigned i = threadIdx.x; i < n; i += blockDim.x)", True),
        ("size_t", f"size_t i = (size_t){THREAD}; if (i < n)", False),
        ("size_t", f"for (size_t i = {THREAD}; i < n; i += blockDim.x * gridDim.x)", False),
        ("size_t", "unsigned i = threadIdx.x; if (i < n)", False),
        ("int", f"int i = {THREAD}; if (i < n)", False),
    ],
)
def test_a_narrow_index_is_noted_only_against_a_wide_size(size, code, noted, compiler):
    opening = f"__global__ void reduce(const int* in, int* out, {size} n)"
    kernel = program(f"{opening} {{\n{code}\natomicAdd(out, in[i]); }}")
    assert [place.line for place in narrow_indices(kernel)] == [2] * noted
