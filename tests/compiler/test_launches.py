"""Reading a file's own launches."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reducelab.compiler.cpp.launch import Value
from reducelab.compiler.cpp.source import source_from_text
from reducelab.compiler.sources import launches_of

KERNELS = """__global__ void k(const float* in, float* out, int n) {}
template <class T, int B> __global__ void tk(const T* in, T* out, int n) {}
template <class T> __global__ void dk(const T* in) {}
"""


def launches(body, before=""):
    main = f"int main(int argc, char** argv) {{ float *a, *b; {body} }}"
    return launches_of(source_from_text(f"{KERNELS}{before}\n{main}", "mine.cu"))


def numbers(values):
    return tuple(value.number for value in values)


def test_sizes_come_through_macros_constants_and_dim3():
    before = "#define N (1 << 20)\n#define CDIV(a, b) (((a) + (b) - 1) / (b))\nconst int T = 256;"
    body = """dim3 block(T, 2), grid; grid.x = CDIV(N, block.x);
        CHECK(cudaMalloc((void**)&b, grid.x * sizeof(float)));
        k << <grid, block, T * sizeof(double) >> > (a, b, N);"""
    (launch,) = launches(body, before)
    assert (launch.kernel, launch.line) == ("k", 9)
    assert launch.grid[0] == Value(4096, "(n + 256 - 1) // 256")
    assert (numbers(launch.block), launch.shared) == ((256, 2, 1), Value(2048, "2048"))
    assert launch.arguments["n"].value == Value(2**20, "n")
    assert (launch.arguments["out"].text, launch.arguments["out"].bytes.number) == ("b", 16384)


def test_a_constant_that_only_equals_the_size_is_not_the_size():
    (launch,) = launches("k<<<1, BLOCK>>>(a, b, N);", "#define N 256\n#define BLOCK 256")
    assert launch.block[0] == Value(256, "256")


@pytest.mark.parametrize(
    ("setup", "number"),
    [
        ("int n = atoi(argv[1]);", None),
        ("int n = 0; std::cin >> n;", None),
        ('int n = 0; scanf("%d", &n);', None),
        ("int n = 1; while (n < 1000) n *= 2;", None),
        ("int n = 1000; if (argc > 1) n = atoi(argv[1]);", 4),
        ("int n = 1000; { int n = 5; }", 4),
        ("int sizes[] = {1000, 9}; for (int n : sizes)", 4),
    ],
)
def test_a_number_is_given_only_if_it_is_known(setup, number):
    (launch,) = launches(setup + " k<<<ceil(n / 256.0), 256>>>(a, b, n);")
    assert launch.grid[0] == Value(number, "ceil(n / 256.0)")


def test_a_global_that_is_set_later_is_not_taken_at_its_first_value():
    before = "int sms = 0; void setup() { sms = properties.count; }"
    assert launches("setup(); k<<<sms, 32>>>(a, b, 1);", before)[0].grid[0] == Value(None, None)


def test_calls_carry_sizes_types_and_kernels():
    before = """typedef double real;
        void plan(int n, int& blocks) { blocks = n < 64 ? 1 : n / 64; }
        template <class T> void run(T* p, int count, int threads = 64) {
            int blocks; plan(count, blocks); tk<T, 2 * 32><<<blocks, threads>>>(p, p, count); }
        void timed(void (*kernel)(const float*, float*, int)) { kernel<<<3, 96>>>(0, 0, 7); }"""
    first, second, third = launches("real* r; run(r, 640); timed(k); dk<<<1, 1>>>(r);", before)
    assert first.kernel == "tk<double, 64>"
    assert first.grid[0] == Value(10, "1 if n < 64 else n // 64")
    assert (second.kernel, second.block[0].number) == ("k", 96)
    assert third.kernel == "dk<double>"


@pytest.mark.parametrize(("threads", "sizes"), [("128", [128]), ("atoi(argv[1])", [512, 128])])
def test_each_case_of_a_switch_has_its_own_block(threads, sizes):
    cases = "".join(f"case {b}: tk<float, {b}><<<1, block>>>(a, b, 1); break;" for b in (512, 128))
    found = launches(f"int t = {threads}; dim3 block(t, 1, 1); switch (t) {{ {cases} }}")
    assert [(each.kernel, each.block[0].number) for each in found] == [
        (f"tk<float, {size}>", size) for size in sizes
    ]


def test_a_launcher_with_no_caller_leaves_its_template_arguments_open():
    before = "template <class T> void run(T* p, int m) { tk<T, 32><<<m, 32>>>(p, p, m); }"
    (launch,) = launches("", before)
    assert (launch.kernel, launch.template_arguments) == (None, (None, "32"))
    assert launch.grid[0] == Value(None, "n")


def test_a_cooperative_launch_is_read():
    body = """int n = 99; void* args[] = {&a, &b, &n};
        cudaLaunchCooperativeKernel((void*)k, dim3(2), dim3(64), args, 16);"""
    (launch,) = launches(body)
    assert (launch.block[0].number, launch.arguments["n"].value.number) == (64, 99)


ARITHMETIC = st.recursive(
    st.just("size") | st.integers(1, 9).map(str),
    lambda inner: st.tuples(inner, st.sampled_from("+*/%"), inner).map(
        lambda parts: "({} {} ({} + 1))".format(*parts)
    ),
    max_leaves=6,
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(ARITHMETIC, st.integers(1, 1000))
def test_the_expression_agrees_with_the_program_at_any_size(text, size):
    (launch,) = launches(f"int size = 77; k<<<{text}, 1>>>(a, b, size);")
    python = text.replace("/", "//")
    assert launch.grid[0].number == eval(python, {"size": 77})
    assert eval(launch.grid[0].expression, vars(math) | {"n": size}) == eval(python, {"size": size})
