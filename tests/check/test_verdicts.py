"""`check`, `run`, `explain`, `trace` and the grader agree, since they share one judge."""

import pytest

import reducelab
from reducelab.check.checker import check
from reducelab.compiler.cpp.source import source_from_text
from tests.check.test_checker import KERNELS, edited
from tests.classroom.samples import PACK, mark_file, solved, started
from tests.stages.running import passing, simulator


@pytest.mark.parametrize("name", ["argmax", "welford", "row_sum"])
def test_the_tools_take_an_exercises_answer(name):
    assert reducelab.check(solved(name)).ok
    assert not reducelab.check(started(name)).ok
    assert reducelab.explain(solved(name), n=4096).to_dict()["counters"]["global_load_bytes"]
    assert reducelab.trace(source_from_text(solved(name), "mine.cu"))._repr_html_()


def test_an_idle_lane_loses_the_marks_for_a_max():
    text = solved("zero_identity").replace("if (t < s)", "if (t < s && t % 32 != 5)")
    assert mark_file("zero_identity", text).score(PACK.find("zero_identity")) == 0


@pytest.mark.parametrize("name", ["one_atomic", "contest"])
def test_an_answer_that_depends_on_order_loses_the_marks(name):
    collects = """if (t == 0) {
        atomicAdd(&running, mine);
        if (blockIdx.x == gridDim.x - 1) *out = atomicExch(&running, 0);
    }"""
    text = solved(name).replace("if (t == 0) atomicAdd(out, mine);", collects)
    mark = mark_file(name, text.replace("__global__", "__device__ float running;\n__global__"))
    assert (mark.status, mark.reasons) == ("wrong", ["wrong-result"])


@pytest.mark.parametrize("name", ["mean", "mean_in_partials", "to_rounding", "half_partials"])
def test_a_kernel_that_rounds_runs_at_full_size(name):
    assert passing(simulator(), KERNELS / f"right_{name}.cu", n=300_000).time_us


@pytest.mark.parametrize("name", ["mean", "to_rounding"])
def test_rounding_hides_no_dropped_element(name):
    source = edited(f"right_{name}", "i < n ? in[i]", "i < n && i != 70000 ? in[i]")
    assert [finding.kind for finding in check(source).findings] == ["wrong-result"]


def test_another_answer_for_nan_is_only_a_note():
    verdict = check(KERNELS / "right_block_of_96.cu")
    assert verdict.ok
    assert any("NaN" in note and "NumPy" in note for note in verdict.notes)


def test_a_hang_on_nan_is_a_fault():
    retries = """// reducelab: output=total block=32 grid=1
    __global__ void reduce(const float* in, float* out, short n) {
        float mine = 0;
        for (int i = threadIdx.x; i < n; i += 32) mine += in[i];
        float guess, found = 0;
        do {
            guess = found;
            int bits = atomicCAS((int*)out, __float_as_int(guess), __float_as_int(guess + mine));
            found = __int_as_float(bits);
        } while (found != guess);
    }"""
    assert [finding.kind for finding in reducelab.check(retries).findings] == ["hang"]


def test_a_pass_says_what_it_did_not_cover():
    assert "host code" in repr(reducelab.check(KERNELS / "right_whole_program.cu"))
    assert "host code" not in (said := repr(reducelab.check(3)))
    assert "2^31" in said


def test_the_compilers_and_the_simulators_doubts_are_notes():
    verdict = reducelab.check("""// reducelab: output=total
    #define name other[2]
    __global__ void reduce(const int* in, int* out, size_t n) {
        int name;
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            atomicAdd(out, in[i]);
    }""").kernels[0]
    assert verdict.ok
    assert {note.partition(":")[0] for note in verdict.notes} >= {"Line 4", "Line 5"}


def test_state_that_the_host_clears_is_no_fault():
    text = (KERNELS / "wrong_second_launch.cu").read_text(encoding="utf-8")
    host = "void clear() { unsigned zero = 0; cudaMemcpyToSymbol(tickets, &zero, 4); }"
    assert reducelab.check(text + host).ok
