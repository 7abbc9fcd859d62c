"""Files as people keep them: several kernels, templates, headers, scripts and notebooks."""

import json

import pytest
from typer.testing import CliRunner

import reducelab
from reducelab.cli import magic
from reducelab.cli.app import build_app
from reducelab.compiler import build
from reducelab.errors import ReducelabError

SUM = """__global__ void NAME(float* out, const float* in, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(out, in[i]);
}
"""
RACY = SUM.replace("atomicAdd(out, in[i])", "*out += in[i]")
TEMPLATE = """template <class T, int BLOCK> __global__ void k(const T* in, T* out, int n) {
    T sum = 0;
    for (int i = threadIdx.x; i < n; i += BLOCK) sum += in[i];
    atomicAdd(out, sum);
}
"""


def named(text, name):
    return text.replace("NAME", name)


def command(*words):
    result = CliRunner().invoke(build_app(["check"]), ["check", *map(str, words), "--json"])
    return result.exit_code, json.loads(result.stdout or "{}")


def test_every_kernel_gets_a_line_and_none_is_skipped_in_silence():
    text = named(SUM, "good") + named(RACY, "bad") + f"#ifdef NEVER\n{named(SUM, 'off')}#endif\n"
    report = reducelab.check(text)
    kernels = report.to_dict()["kernels"]
    assert [(each["name"], each["ok"]) for each in kernels] == [
        ("good", True), ("bad", False), ("off", None)
    ]  # fmt: skip
    assert [(each.lines, each.details["kernel"]) for each in report.findings] == [((7,), "bad")]
    for line in ("good: no fault found.", "bad: 1 fault found.", "off: not judged"):
        assert line in repr(report)
    assert reducelab.check(text, kernel="good").ok


def test_a_files_kernels_are_compiled_together(monkeypatch):
    calls, real = [], build.build
    monkeypatch.setattr(build, "build", lambda *given: calls.append(given[2]) or real(*given))
    text = f"// {id(calls)} {real}\n" + "".join(named(SUM, f"k{k}") for k in range(3))
    assert reducelab.check(text, n=100).ok
    assert calls == [["k0", "k1", "k2"]]


def test_a_launch_line_belongs_to_its_kernel_and_the_others_are_inferred():
    line = '// reducelab: computes="out = max(in)"\n'
    report = reducelab.check(line + named(SUM, "first") + named(SUM, "second"))
    assert [each.ok for each in report.kernels] == [False, True]


def test_a_template_is_judged_in_each_form_that_is_launched():
    host = """void f(int* a, double* b, int n) {
        k<int, 64><<<1, 64>>>(a, a, n);
        k<double, 64><<<1, 32>>>(b, b, n);
    }"""
    report = reducelab.check(TEMPLATE + host)
    assert {each.name: each.ok for each in report.kernels} == {
        "k<int, 64>": True, "k<double, 64>": False
    }  # fmt: skip


def test_template_arguments_are_guessed_but_a_bad_guess_is_no_fault():
    assert reducelab.check(TEMPLATE).kernels[0].name == "k<float, 256>"
    functor = TEMPLATE.replace("class T,", "class T, class Op,").replace(
        "sum += in[i]", "sum = Op()(sum, in[i])"
    )
    (finding,) = reducelab.check(functor).findings
    assert finding.kind == "unsupported" and "--kernel" in finding.fix


def test_folders_and_macros_are_taken_and_a_missing_header_is_no_fault(tmp_path):
    (tmp_path / "include").mkdir()
    (tmp_path / "include/real.h").write_text("typedef REAL real;\n")
    path = tmp_path / "sum.cpp"
    path.write_text('#include "real.h"\n' + named(SUM, "k").replace("float", "real"))
    status, document = command(path)
    assert status == 2 and "-I" in document["findings"][0]["fix"]
    status, document = command(path, "-I", tmp_path / "include", "-DREAL=double")
    assert status == 0 and document["launch"]["dtype"] == "f64"


def test_a_script_is_judged_string_by_string_with_its_own_line_numbers(tmp_path):
    path = tmp_path / "sums.py"
    strings = (
        f'SourceModule("""\n{named(text, name)}""")\n' for text, name in ((SUM, "a"), (RACY, "b"))
    )
    path.write_text(
        "from pycuda.compiler import SourceModule\nraise SystemExit\n" + "".join(strings)
    )
    status, document = command(path)
    assert status == 1 and [each["name"] for each in document["kernels"]] == ["a", "b"]
    assert document["findings"][0]["lines"] == [12]
    assert reducelab.run(path, kernel="a", n=1000, device="sim").ok


def test_a_file_with_no_kernel_of_its_own_is_sent_to_exec():
    with pytest.raises(ReducelabError, match="reducelab exec"):
        reducelab.check("#include <thrust/reduce.h>\nint main() { return 0; }\n")


def test_the_other_commands_take_the_reading_that_check_settles_on():
    text = TEMPLATE + "void f(float* a, int n) { k<float, 64><<<1, 64>>>(a, a, n); }\n"
    assert reducelab.explain(text, n=4096).to_dict()["launch"]["block"] == 64
    with pytest.raises(ReducelabError, match="several kernels"):
        reducelab.explain(named(SUM, "a") + named(SUM, "b"))


def test_a_form_that_the_host_picks_for_whole_tiles_is_tried_on_those():
    text = "template <bool WHOLE>\n" + named(SUM, "k").replace("(i < n)", "(WHOLE || i < n)")
    launch = "k<%s><<<(n + 63) / 64, 64>>>(y, x, n);"
    host = "void f(float* x, float* y, int n) { %s }"
    both = f"if (isPow2(n)) {launch % 'true'} else {launch % 'false'}"
    assert [each.ok for each in reducelab.check(text + host % both).kernels] == [True, True]
    assert not reducelab.check(text + host % (launch % "true")).ok


def test_a_cell_takes_the_same_flags():
    assert magic.run_cell("check --kernel a --n 1000", named(SUM, "a") + named(RACY, "b")).ok


def test_a_reference_parameter_is_a_pointer():
    text = named(SUM, "k").replace("float* out", "float& out").replace("(out,", "(&out,")
    report = reducelab.check(text)
    assert report.ok and report.to_dict()["kernels"][0]["answer_checked"]


def test_cubs_old_operators_still_compile():
    report = reducelab.check(
        """#include <cub/cub.cuh>
        __global__ void k(const float* x, float* y) {
            __shared__ cub::BlockReduce<float, 64>::TempStorage room;
            float top = cub::BlockReduce<float, 64>(room).Reduce(x[threadIdx.x], cub::Max());
            if (threadIdx.x == 0) *y = top;
        }
        void f(float* x, float* y) { k<<<1, 64>>>(x, y); }"""
    )
    assert report.ok and "as a max" in repr(report)
