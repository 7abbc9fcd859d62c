from pathlib import Path

import pytest

KERNELS = Path(__file__).parents[1] / "kernels"
SIGNATURE = "__global__ void reduce(const int* in, int* out, int n)"


def test_a_right_kernel_exits_0_and_says_what_was_tried(cli):
    done = cli("check", "sequential", "--op", "max")
    assert done.status == 0
    assert "no fault found" in done.out
    assert "from 1 to 100,003" in " ".join(done.out.split())


@pytest.mark.parametrize("verb", ["check", "explain"])
def test_a_fault_comes_first_with_its_line_quoted(cli, verb):
    done = cli(verb, KERNELS / "wrong_missing_barrier.cu")
    assert done.status == 1
    assert done.out.startswith("race: thread")
    assert " 9 | if (t < half) tile[t] += tile[t + half];" in done.out
    assert ("Try next" in done.out) == (verb == "explain")


@pytest.mark.parametrize("verb", ["check", "explain"])
@pytest.mark.parametrize(
    ("body", "kind", "status"),
    [("out[0] = missing;", "compile-error", 1), ('asm volatile("frobnicate;");', "unsupported", 2)],
)
def test_json_is_printed_even_when_nothing_can_run(cli, verb, body, kind, status):
    Path("my kernel.cu").write_text(f"{SIGNATURE} {{\n    {body}\n}}\n")
    done = cli(verb, "my kernel.cu", "--json")
    assert (done.status, done.json["schema"], done.json["ok"]) == (status, 1, False)
    assert [(each["kind"], each["lines"]) for each in done.json["findings"]] == [(kind, [2])]


def test_a_kernel_that_does_nothing_is_blamed_as_a_whole(cli):
    Path("empty.cu").write_text(f"// reduce(), to be written\n{SIGNATURE} {{}}\n")
    (finding,) = cli("check", "empty.cu", "--json").json["findings"]
    assert (finding["message"], finding["lines"]) == ("nothing writes out[0]", [2])


def test_printed_text_is_shown_once_and_never_spoils_the_json(cli):
    path = KERNELS / "right_printf_assert.cu"
    assert cli("check", path).out.count("<b>start</b> n=") == 1
    assert cli("check", path, "--json").json["printed"] == "<b>start</b> n=1, 0.5\n"


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["check", "absent.cu"], "absent.cu"),
        (["check", "3", "--block", "0"], "block"),
        (["check", "7", "--grid", "2000000000"], "too large to check"),
        (["explain", "3", "--n", "0"], "n must be"),
        (["explain", "3", "--card", "abacus"], "abacus"),
    ],
)
def test_bad_usage_is_one_line(cli, words, complaint):
    assert complaint in cli(*words).complaint


@pytest.mark.parametrize("stage", [1, 9, 11])
def test_explain_fits_80_columns(cli, stage):
    done = cli("explain", stage, "--n", "64K")
    assert max(map(len, done.out.splitlines())) <= 80
    assert "Divergence is the source's" in " ".join(done.out.split())


def test_explain_puts_each_count_on_its_line(cli):
    rows = cli("explain", 2).out.splitlines()
    (marked,) = [row for row in rows if row.partition("|")[0].count(">")]
    assert "in[i]" in marked  # the largest gain is from more work for each thread
    assert next(row for row in rows if "tile[slot]" in row).split()[:2] == ["5", "45"]
    document = cli("explain", 2, "--json").json
    assert (document["next"]["stage"], document["next"]["stage_name"]) == (7, "cascade")
    assert sum(line["bank_conflicts"] for line in document["lines"]) == 45 * document["grid"]


@pytest.mark.parametrize("size", [(), ("--n", "4001")])
def test_run_refuses_a_file_unless_it_is_right_at_the_size_asked_for(cli, size):
    done = cli("run", KERNELS / "wrong_unguarded_load.cu", *size, "--no-plot", "--json")
    assert done.status == 1
    assert done.json["results"][0]["findings"][0]["kind"] == "out-of-bounds"
