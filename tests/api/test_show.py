import pytest

import reducelab
from reducelab.harness.catalog import find_stage


def test_a_source_is_the_file():
    assert repr(reducelab.show("sequential")) == find_stage(3).path.read_text().rstrip("\n")


def test_a_page_gets_the_source_as_text():
    assert "i &lt; n" in reducelab.show(1)._repr_html_()


def test_without_the_preamble_a_diff_is_the_code_and_the_launch_line():
    diff = repr(reducelab.show(4, diff=True, preamble=False))
    assert "+// reducelab: per_thread=2" in diff
    assert "+    if (i + blockDim.x < n)" in diff
    assert "Still slow" not in diff
    assert "Still slow" in repr(reducelab.show(4, diff=True))


def test_only_keeps_whole_paragraphs():
    part = repr(reducelab.show("ops.cuh", only="struct Welford"))
    assert part.startswith("template <class T> struct Welford")
    assert part.endswith("};")
    assert "Fused" not in part


@pytest.mark.parametrize(
    ("stage", "options", "cause"),
    [
        (3, {"only": "no such text"}, "does not contain"),
        (3, {"only": "tile", "diff": True}, "not from a diff"),
        (1, {"diff": True}, "is the first"),
    ],
)
def test_bad_usage_names_its_cause(stage, options, cause):
    with pytest.raises(reducelab.ReducelabError, match=cause):
        reducelab.show(stage, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"preamble": False}, {"only": "__syncthreads"}, {"diff": True, "preamble": False}],
)
def test_a_page_numbers_each_line_as_the_whole_file_does(options):
    whole = find_stage(5).path.read_text().splitlines()
    listing = reducelab.show(5, **options)
    rows = zip(listing.numbers, repr(listing).split("\n"), strict=True)
    numbered = {number: row["diff" in options :] for number, row in rows if number}
    assert len(numbered) > 5
    assert numbered == {number: whole[number - 1] for number in numbered}
    assert f"{max(numbered)}  </span>" in listing._repr_html_()
