import pytest
from hypothesis import given
from hypothesis import strategies as st

from reducelab.compiler.cpp.arithmetic import evaluate
from reducelab.compiler.cpp.launch_line import LaunchLine, parse_launch_line, read_launch_line
from reducelab.compiler.cpp.source import source_from_text
from reducelab.errors import ReducelabError


@pytest.mark.parametrize(
    "text",
    [
        "// reducelab: op=max block=256 per_thread=2",
        "\t//ReduceLab :OP = Max   Block= 256 Per-Thread =2  ",
        "/* reducelab: op=max, block=256; per thread=2 */",
        "/**\n * Notes.\n * reducelab: op=max block=256 per_thread=2\n */",
        "int x; /// reducelab: op=max block=256 per_thread=2  // two loads",
    ],
)
def test_any_case_spacing_and_comment_style(text):
    assert parse_launch_line(text) == LaunchLine(op="max", block=256, per_thread=2)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("kernel=ns::sum<float, 256> grid=CARD", {"kernel": "ns::sum<float, 256>", "grid": "card"}),
        ("op=Sum, Min,max shared=0", {"op": "sum,min,max", "shared": 0}),
        ("op=My Ops/Gcd.cuh output=Total", {"op": "My Ops/Gcd.cuh", "output": "total"}),
    ],
)
def test_values(settings, expected):
    assert parse_launch_line(f"// reducelab: {settings}") == LaunchLine(**expected)


@pytest.mark.parametrize("text", ['puts("// reducelab: block=1");', "// see reducelab: the book"])
def test_a_mention_is_not_a_launch_line(text):
    assert parse_launch_line(text) == LaunchLine()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("blok=64", "line 2.*did you mean block"),
        ("colour=red", "the keys are op, block"),
        ("block=64 BLOCK=64", "block twice"),
        ("block=2048", "from 1 to 1024"),
        ("block=", "from 1 to 1024"),
        ("grid=-1", "or card"),
        ("output=all", "partials or total"),
        ("block 64", "key=value"),
        ("op=sum block 64", "such as sum"),
        ('kernel=a; #include "b"', "blockSum"),
        ("block=64\n// reducelab: op=max", "lines 2 and 3"),
    ],
)
def test_mistakes_are_named(settings, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        parse_launch_line(f"\n// reducelab: {settings}")


@given(st.integers(1, 1024), st.text(" \t", max_size=3), st.sampled_from([str.upper, str.title]))
def test_spacing_and_case_never_matter(block, gap, case):
    text = case(gap.join(["//", "reducelab", ":", "block", "=", str(block), " op", "=", "min"]))
    assert parse_launch_line(text) == LaunchLine(op="min", block=block)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (
            "computes=“y = sum(a, axis=1)” block=32,4",
            {"computes": "y = sum(a, axis=1)", "block": ("32", "4")},
        ),
        ("computes=max(a, axis=0) // columns", {"computes": "max(a, axis=0)"}),
        (
            "grid=(n + 255) // 256 block=256 // 2 loads",
            {"grid": ("(n + 255) // 256",), "block": 256},
        ),
        (
            'grid=dim3(cols/16, rows) shared="threads * sizeof(float)"',
            {"grid": ("cols / 16", "rows"), "shared": ("threads * 4",)},
        ),
        ("Eps=1e-5f, multiple-of=1,4", {"values": (("Eps", "1e-5f"),), "multiple_of": (1, 4)}),
    ],
)
def test_formulas_and_arithmetic(settings, expected):
    line = parse_launch_line(f"// reducelab: {settings}\nfloat Eps;")
    assert line == LaunchLine(**expected) == read_launch_line(str(line))


@given(st.integers(1, 10**6), st.integers(1, 1024))
def test_every_way_to_round_up_agrees(n, block):
    ways = "(n + b - 1) / b", "ceil(n / b)", "cdiv(n, b)", "n // b + (n % b > 0)"
    assert {evaluate(way, {"n": n, "b": block}) for way in ways} == {-(-n // block)}


def test_a_line_directly_above_a_kernel_is_that_kernels():
    text = """// reducelab: block=64
        #include <cstdint>
        // reducelab: op=max
        // The largest.
        template <int N = 1>
        __global__ void a(const int* in, int* out, int n) {}
        __global__ void b(const int* in, int* out, int n) {}"""
    source = source_from_text(text, "kernel.cu")
    assert source.launch_for("a<2>") == LaunchLine(op="max")
    assert source.launch_for("b") == LaunchLine(block=64)
