"""The results of a run, as dataclasses and as strict JSON."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from reducelab.devices.card import CARD_FIELDS
from reducelab.errors import ReducelabError
from reducelab.findings import FINDING_FIELDS, Finding
from reducelab.json_fields import ANY_KEYS, MODELLED_FIELDS, SCHEMA_FIELD, Fields
from reducelab.sim.outcome import COUNTERS
from reducelab.validation import Amount, Count, validate

SCHEMA = 1
LARGEST_FILE = 256 * 2**20


@dataclass(frozen=True)
class Pass:
    """One launch."""

    grid: Count
    time_us: Amount | None = None
    counters: dict[str, Count] = field(default_factory=dict)
    """Always the simulator's, even when a GPU gave the time. Empty when it did not run."""


@dataclass(frozen=True)
class Result:
    """One kernel on one input."""

    stage: Count | None
    """None for a user's file."""
    name: str
    n: Count
    dtype: str
    op: str
    block: Count
    ok: bool
    value: Any = None
    """A number, or "nan", "inf" or "-inf". Several ops give a list, and so do a few rows.
    Many rows give {"shape": ..., "first": ...}. None when the kernel gave no answer."""
    expected: Any = None
    time_us: Amount | None = None
    """Of all passes. A wrong kernel has no time."""
    gbps: Amount | None = None
    findings: tuple[Finding, ...] = ()
    passes: tuple[Pass, ...] = ()
    spread_us: Amount | None = None
    """The interquartile range of measured times."""
    tolerance: Amount = 0.0
    """The largest error that any output was allowed. Zero means that it had to be exact."""
    shape: tuple[Count, ...] | None = None
    axis: tuple[Count, ...] | None = None
    path: str | None = None
    """The file that the findings' lines are in."""
    counters_from: Literal["simulated"] | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the reader, such as how many stores were redundant."""

    @property
    def counters(self) -> dict[str, int]:
        """Each counter, summed over the passes."""
        names = dict.fromkeys(name for each in self.passes for name in each.counters)
        return {name: sum(each.counters.get(name, 0) for each in self.passes) for name in names}


@dataclass(frozen=True)
class DeviceFacts:
    kind: Literal["gpu", "sim"]
    name: str
    why: str = ""
    compute_capability: str | None = None
    sms: Count | None = None
    clock_mhz: Amount | None = None
    bandwidth_gbs: Amount | None = None
    l2_mib: Amount | None = None


@dataclass
class Record:
    device: DeviceFacts
    timing: Literal["measured", "modelled"]
    results: list[Result] = field(default_factory=list)
    version: str = ""
    """Of the reducelab that made it."""
    cache: Literal["cold"] = "cold"
    """The input starts in DRAM: the GPU's timer clears L2 first, and the model assumes as much."""

    @property
    def ok(self) -> bool:
        return all(result.ok for result in self.results)

    def to_dict(self) -> dict[str, Any]:
        return {"schema": SCHEMA, **strict(asdict(self))}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    @staticmethod
    def from_json(text: str | bytes, name: str = "the text") -> "Record":
        try:
            document = json.loads(text)
            if not isinstance(document, dict) or "schema" not in document:
                raise ValueError("it has no schema")
            if document["schema"] != SCHEMA:
                raise ValueError(f"its schema is {document['schema']!r}, not {SCHEMA}")
        except (ValueError, RecursionError) as error:
            raise ReducelabError(
                f"{name} is not a reducelab record: {error}; save one with `reducelab run --json`"
            ) from None
        return validate(document, Record, f"{name} is not a reducelab record")


def load_record(path: str | Path) -> Record:
    try:
        with Path(path).open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise ReducelabError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise ReducelabError(f"{path} is too large for a record: the limit is 256 MiB")
    return Record.from_json(data, str(path))


def strict(value: Any) -> Any:
    """The same data with lists for tuples, and words for the numbers that JSON lacks."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value


DEVICE_FIELDS: Fields = {"kind": "`gpu` or `sim`.", "why": "Why it was chosen.", **CARD_FIELDS}
HEADING_FIELDS: Fields = {
    **SCHEMA_FIELD,
    "version": "The version of reducelab.",
    "device": ("What it ran on.", DEVICE_FIELDS),
    "timing": "`measured` or `modelled`. It applies to every time in the document.",
    "cache": MODELLED_FIELDS["cache"],
}
_PASS_FIELDS: Fields = {
    "grid": "Its blocks.",
    "time_us": "Its time.",
    "counters": ("The total of each [counter](counters.md).", COUNTERS),
}
_RESULT_FIELDS: Fields = {
    "stage": "The stage's number, or null for your own file.",
    "name": "The stage's or the file's name.",
    "path": "The file that the findings' lines are in.",
    "n": "The elements of the input.",
    "dtype": "Their type.",
    "op": "The op, or the formula.",
    "block": "The threads in a block.",
    "shape": "The input's shape, if it has axes.",
    "axis": "The axes that were reduced.",
    "ok": "Whether the answer was right, with no finding.",
    "value": (
        'The answer: a number, or `"nan"`, `"inf"` or `"-inf"`. Several ops or rows give a list; '
        'more than 16 rows give `{"shape", "first"}`.',
        ANY_KEYS,
    ),
    "expected": ("The right answer, in the same form.", ANY_KEYS),
    "tolerance": "The largest error that any output was allowed. 0 means exact.",
    "time_us": "The time of all passes. A wrong kernel has none.",
    "spread_us": "Its interquartile range, if it was measured.",
    "gbps": "The bytes that must move, over that time, in 10^9 a second.",
    "passes": ("One for each launch.", _PASS_FIELDS),
    "counters_from": "`simulated`, or null if there are no counters. On a GPU, inputs up to 2^24 "
    "are simulated as well.",
    "findings": ("The faults.", FINDING_FIELDS),
    "notes": "Sentences for the reader, such as what was assumed.",
}
RECORD_FIELDS: Fields = {
    **HEADING_FIELDS,
    "results": ("One for each kernel and size.", _RESULT_FIELDS),
}
