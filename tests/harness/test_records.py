import json

import pytest

from reducelab.errors import ReducelabError
from reducelab.findings import Finding
from reducelab.harness.records import DeviceFacts, Pass, Record, Result, load_record


def record(**fields):
    result = Result(3, "sequential", 10, "u64", "sum", 128, ok=True, **fields)
    return Record(DeviceFacts("sim", "T4", sms=40), "modelled", [result], "1.0")


def test_a_record_reads_back_with_its_64_bit_integers():
    original = record(
        value=2**64 - 1,
        findings=(Finding("race", (3, 4), "two threads"),),
        passes=(Pass(2, 1.5, {"barriers": 8}), Pass(1, 1.0, {"barriers": 4})),
    )
    assert Record.from_json(original.to_json()) == original
    assert original.results[0].counters == {"barriers": 12}


def test_json_is_strict():
    text = record(value=[float("nan"), float("-inf")]).to_json()
    assert json.loads(text, parse_constant=pytest.fail)["results"][0]["value"] == ["nan", "-inf"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_record_saved_by_a_windows_shell(tmp_path, encoding):
    (tmp_path / "r.json").write_text(record().to_json(), encoding=encoding)
    assert load_record(tmp_path / "r.json") == record()


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"schema": 1', '"schema": 2', "schema is 2"),
        ('"n": 10', '"n": "ten"', r"results\[0\].n: expected a whole number, got text"),
        ('"time_us": null', '"time_us": NaN', "time_us: expected a number >= 0"),
        ('"timing": "modelled"', '"timing": "guessed"', "timing: it cannot be 'guessed'"),
        ('"ok": true,', "", "lacks ok"),
        ("{", "", "not a reducelab record"),
    ],
)
def test_a_damaged_record_says_where(old, new, complaint):
    with pytest.raises(ReducelabError, match=complaint):
        Record.from_json(record().to_json().replace(old, new))
