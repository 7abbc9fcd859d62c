"""`reducelab.run`, `reducelab.sweep` and `reducelab.plot`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from reducelab.api.targets import entries
from reducelab.devices.card import Card
from reducelab.devices.choose import choose_device
from reducelab.devices.protocol import Device
from reducelab.devices.simulated import SimulatedDevice
from reducelab.errors import ReducelabError
from reducelab.harness import ladder
from reducelab.harness.ladder import Target
from reducelab.harness.program import require_whole
from reducelab.harness.records import Record, Result, load_record
from reducelab.harness.settings import Settings
from reducelab.harness.sizes import format_size, parse_axes, parse_shape, parse_size
from reducelab.report.report import Report
from reducelab.sim.schedule import Schedule

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from reducelab.report.style import Picture

Size = int | float | str
"""`4194304`, `1e6`, `"4M"` or `"2^22"`."""
Dimensions = int | str | Sequence[int]

# A GPU needs more than its L2 cache holds to show its memory's speed; the simulator takes longer.
_LARGEST_SWEPT = {"sim": "16M", "gpu": "128M"}


def run(
    *targets: Target | Iterable[Target],
    n: Size | None = None,
    dtype: str | None = None,
    op: str | Sequence[str] | None = None,
    block: Dimensions | None = None,
    input: "str | Path | NDArray[Any] | None" = None,
    seed: int = 0,
    device: str = "auto",
    card: str | Path | Card = "t4",
    per_thread: int | None = None,
    grid: Dimensions | None = None,
    shared: int | str | None = None,
    output: str | None = None,
    kernel: str | None = None,
    shape: Dimensions | None = None,
    axis: Dimensions | None = None,
    keepdims: bool = False,
    factor: int | None = None,
    predicate: bool = True,
    order_seed: int | None = None,
    computes: str | None = None,
    multiple_of: Dimensions | None = None,
    include_dirs: Iterable[str | Path] = (),
    defines: Iterable[str] = (),
) -> Report:
    """Verify and time stages and .cu files, as `reducelab run` does, but write no file.

    With no target it runs stages 1-7, or the stage that can take the op or the axes. By default
    it sums 4M generated f32 values in blocks of 128. `input` is an array or a .npy file.
    The launch keywords override the launch line; `include_dirs` and `defines` are -I and -D.
    `order_seed` makes the simulator run the blocks in a shuffled order, as a card may.
    A wrong kernel is a result whose `ok` is false; bad usage raises `ReducelabError`.
    """
    settings = read_settings(
        n=n,
        dtype=dtype,
        op=op,
        block=block,
        input=input,
        seed=seed,
        per_thread=per_thread,
        grid=grid,
        shared=shared,
        output=output,
        kernel=kernel,
        shape=shape,
        axis=axis,
        keepdims=keepdims,
        factor=factor,
        predicate=predicate,
        computes=computes,
        multiple_of=multiple_of,
        include_dirs=include_dirs,
        defines=defines,
    )
    chosen = read_device(device, card, order_seed)
    results = ladder.run(entries(_flat(targets), settings), settings, chosen)
    return _collect(ladder.new_record(chosen), results)


def sweep(
    *targets: Target | Iterable[Target],
    sizes: Size | Iterable[Size] | None = None,
    n: Size | Iterable[Size] | None = None,
    device: str = "auto",
    card: str | Path | Card = "t4",
    order_seed: int | None = None,
    **settings: Any,
) -> Report:
    """Run each target at each size, as `reducelab sweep` does. `settings` are those of `run`.

    By default the sizes rise fourfold from 1K, to 16M on the simulator and to 128M on a GPU.
    `n` is another name for `sizes`.
    """
    if n is not None and sizes is not None:
        raise ReducelabError("n is another name for sizes: give one of them")
    sizes = n if sizes is None else sizes
    chosen = read_device(device, card, order_seed)
    counts = rising_sizes(chosen.kind) if sizes is None else listed_sizes(sizes)
    given = read_settings(**settings)
    results = ladder.sweep(entries(_flat(targets), given), counts, given, chosen)
    return _collect(ladder.new_record(chosen), results)


def plot(*records: Report | Record | str | Path) -> "Picture":
    """Plot reports or saved records side by side, as `reducelab plot` does."""
    from reducelab.report.plots import plot_records

    names = [
        str(each if isinstance(each, str | Path) else number)
        for number, each in enumerate(records, 1)
    ]
    return plot_records([_record(each) for each in records], names)


def read_settings(
    *,
    n: Size | None = None,
    op: str | Sequence[str] | None = None,
    shape: Dimensions | None = None,
    axis: Dimensions | None = None,
    sizes: Size | Iterable[Size] | None = None,
    include_dirs: Iterable[str | Path] | Path | None = None,
    defines: Iterable[str] | None = None,
    **others: Any,
) -> Settings:
    """Settings from values as people write them, in a shell or in Python."""
    if unknown := sorted(others.keys() - {each.name for each in fields(Settings)}):
        raise ReducelabError(f"there is no setting {unknown[0]!r}: see help(reducelab.run)")
    for key in ("block", "grid", "shared", "multiple_of"):
        if isinstance(value := others.get(key), tuple | list):
            others[key] = _commas(value)
        elif isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,20}", value.strip()):
            others[key] = int(value)
    return Settings(
        sizes=() if sizes is None else tuple(map(parse_shape, _commas(sizes).split(","))),
        include_dirs=tuple(map(Path, _several(include_dirs))),
        defines=tuple(_several(defines)),
        n=None if n is None else parse_size(n),
        op=None if op is None else _commas(op),
        shape=None if shape is None else parse_shape(_commas(shape)),
        axis=None if axis is None else parse_axes(_commas(axis)),
        **{key: _plain(value) for key, value in others.items()},
    )


def rising_sizes(
    device_kind: str, smallest: Size = "1K", largest: Size | None = None, step: int = 4
) -> list[int]:
    """From `smallest`, each `step` times the last, ending on `largest`."""
    n = parse_size(smallest)
    last = parse_size(_LARGEST_SWEPT[device_kind] if largest is None else largest)
    if not 1 <= n <= last:
        raise ReducelabError(
            f"cannot sweep from {format_size(n)} to {format_size(last)}: "
            "--from must be at least 1, and no more than --to"
        )
    sizes = []
    while n < last:
        sizes.append(n)
        n *= step
    return [*sizes, last]


def listed_sizes(sizes: Size | Iterable[Size]) -> list[int]:
    return sorted(set(map(parse_size, _commas(sizes).split(","))))


def read_device(name: str, card: str | Path | Card, order_seed: int | None = None) -> Device:
    if str(name).strip().lower() == "gpu" and card != "t4":
        raise ReducelabError('card is what the simulator models: drop it, or use device="sim"')
    chosen = choose_device(name, card)
    if order_seed is not None:
        require_whole("order_seed", _plain(order_seed), 0, 2**64 - 1)
        if not isinstance(chosen, SimulatedDevice):
            raise ReducelabError('a card picks its own order of blocks: add device="sim"')
        chosen.schedule = Schedule("shuffled", int(order_seed))
    return chosen


def _flat(targets: Iterable[Target | Iterable[Target]]) -> list[Target]:
    """So that `run([1, 2])` and `run(range(1, 3))` mean `run(1, 2)`."""
    flat: list[Target] = []
    for each in targets:
        flat += each if isinstance(each, Iterable) and not isinstance(each, str) else [each]
    return flat


def _plain(value: object) -> Any:
    """A loop such as `for block in 2 ** np.arange(5, 11)` gives NumPy's integers."""
    return int(value) if isinstance(value, np.integer) else value


def _several(value: Iterable[Any] | Path | None) -> Iterable[Any]:
    return [value] if isinstance(value, str | Path) else value or ()


def _commas(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value))
    return str(value)


def _collect(record: Record, results: Iterable[Result]) -> Report:
    try:
        for result in results:
            record.results.append(result)
    except (KeyboardInterrupt, MemoryError, ReducelabError) as error:
        if record.results:
            error.add_note(f"What had finished:\n{Report(record)}")
        raise
    return Report(record)


def _record(source: Report | Record | str | Path) -> Record:
    if isinstance(source, Report):
        return source.record
    return source if isinstance(source, Record) else load_record(source)
