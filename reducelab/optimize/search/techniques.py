"""The techniques that `optimize` knows: when each applies, what it changes, and why that helps."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reducelab.devices.card import WARP, Card
from reducelab.optimize.defaults import BLOCK, LOADS, MOST_KEPT, goes_across, resident
from reducelab.optimize.emitter.kernel import COOPERATING_THREADS
from reducelab.optimize.moves import IllegalMove, moves_to
from reducelab.optimize.reading import widest_loads
from reducelab.optimize.schedule import Schedule

Changes = Iterator[dict[str, Any]]
"""Ways to apply a technique, each as new values for a schedule's fields. The first wins a tie."""
IDLE = ("one thread", "idle SMs", "low occupancy")
BUSY = ("latency", "issue", "load/store", "banks")


@dataclass(frozen=True)
class Technique:
    name: str
    treats: tuple[str, ...]
    """Bottlenecks."""
    moves: tuple[str, ...]
    """The figures that it is meant to move."""
    change: str
    """What it changes and why that helps. `s` is the new schedule."""
    ways: Callable[[Schedule, Schedule, Card], Changes] = lambda *_: iter(())
    """Given the schedule so far, and the default one, whose numbers are a good guess."""

    def candidates(self, s: Schedule, default: Schedule, card: Card) -> list[Schedule]:
        found = []
        for changes in self.ways(s, default, card):
            with suppress(IllegalMove):
                found.append(moves_to(_fitting(replace(s, **changes), card)))
        return [each for each in dict.fromkeys(found) if each != s]


def sharing(threads: int, rows: int, s: Schedule) -> dict[str, Any]:
    """The fields of a block with this many threads on each of this many rows."""
    return {
        "factor": threads,
        "threaded": threads > 1,
        "predicate": threads > 1,
        "rfactored": threads > 1 and bool(s.nest.totals),
        "crossing": s.crossing if threads > 1 else "serial",
        "rows": rows,
        "reordered": threads > 1 and rows > 1 and goes_across(s.problem),
    }


def _fitting(s: Schedule, card: Card) -> Schedule:
    """Blocks that wait for each other must all be on the card at once."""
    if not s.cooperative:
        return s
    block = s.threads * s.rows
    each = min(card.resident_blocks(block), 16, max(1, COOPERATING_THREADS // block))
    return replace(s, blocks=min(s.blocks, card.sms * each))


def _splits(s: Schedule) -> int:
    return s.grid(s.problem.rows, s.problem.length)[bool(s.nest.kept)]


def _turns(s: Schedule) -> int:
    """Of a thread's loop along its row."""
    return -(-s.problem.length // (_splits(s) * s.turn))


def _thread_per_row(s: Schedule, default: Schedule, card: Card) -> Changes:
    many = s.problem.rows >= BLOCK or goes_across(s.problem)
    if s.nest.kept and not s.rows_on_blocks and many:
        yield {"rows_on_blocks": True, "rows": min(BLOCK, -(-s.problem.rows // WARP) * WARP)}


def _block_per_row(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.nest.kept and not s.rows_on_blocks:
        yield {"rows_on_blocks": True}


def _threads(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.threads == 1 and (s.rows_on_blocks or not s.nest.kept):
        if default.threads > 1:
            yield sharing(default.threads, default.rows, s)
        elif s.problem.length >= BLOCK // WARP:
            yield sharing(BLOCK // WARP, WARP, s)


def _threads_that_shuffle(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.nest.kept:
        yield from (each | {"crossing": "shuffle"} for each in _threads(s, default, card))


def _blocks(s: Schedule, default: Schedule, card: Card) -> Changes:
    full = resident(s, card, s.threads * s.rows)
    down = s.grid(s.problem.rows, s.problem.length)[0]
    if s.blocks == 1 and s.threads * s.rows > 1 and 2 * down <= full and _turns(s) > 1:
        yield {"blocks": full}


def _grid_stride(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.blocks > 2 * (full := resident(s, card, s.threads * s.rows)):
        yield {"blocks": full}


def _tree(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.rfactored and s.crossing == "serial" and s.threads > 2:
        yield {"crossing": "tree"}


def _shuffle(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.rfactored:
        yield {"crossing": "shuffle"}


def _vectorise(s: Schedule, default: Schedule, card: Card) -> Changes:
    wide = widest_loads(s.problem)
    if wide.width > s.width and s.threads * s.rows > 1:
        loads = -(-s.loads * s.along // wide.along) if s.cached else s.loads
        yield {"width": wide.width, "peeled": wide.peeled, "loads": loads, "batch": 1}


def _unroll(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.loads == 1 and not s.cached and s.threads * s.rows > 1:
        for loads in (default.loads, LOADS, 2):
            if 1 < loads <= min(_turns(s), 2 * LOADS):
                yield {"loads": loads}
                return


def _fuse(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.threads * s.rows > 1:
        yield {"fused": True}


def _cache(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.cached or s.threads * s.rows == 1:
        return
    for fused in dict.fromkeys((s.fused, False)):
        loads = _turns(replace(s, loads=1))
        if loads * len(s.nest.reread) <= MOST_KEPT * (1 if s.width > 1 else 2):
            yield {"cached": True, "fused": fused, "loads": loads}
        elif default.cached and (default.width, default.blocks > 1) == (s.width, s.blocks > 1):
            numbers = {"loads": default.loads, "blocks": default.blocks}
            yield {"cached": True, "fused": fused} | numbers | _block_of(default, s)


def _stage(s: Schedule, default: Schedule, card: Card) -> Changes:
    if default.staged and not s.staged and s.threads * s.rows > 1:
        yield {"staged": True, "width": 1, "peeled": False, "cached": False} | _block_of(default, s)


def _batch(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.rows_on_blocks and s.batch == 1 and default.batch > 1:
        yield {"batch": default.batch}


def _block_shape(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.threads * s.rows == 1 or s.staged:
        return
    shapes = [(default.threads, default.rows)]
    if s.threads > 1:
        shapes += [(s.threads * 2, max(1, s.rows // 2))]
        shapes += [(s.threads // 2, s.rows * 2 if s.nest.kept else 1)]
    for threads, rows in shapes:
        # A row that is kept in registers must still fit there.
        loads = -(-s.loads * s.threads // threads) if s.cached else s.loads
        blocks = -(-s.blocks * s.threads * s.rows // (threads * rows)) if s.blocks > 1 else 1
        if loads <= max(s.loads, MOST_KEPT) and (threads > 1 or s.threads > 1 or rows != s.rows):
            yield sharing(threads, rows, s) | {"loads": loads, "blocks": blocks}


def _grid_size(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.blocks > 1 and not s.cached:
        for blocks in (default.blocks, s.blocks * 2, s.blocks // 2):
            if _splits(replace(s, blocks=blocks)) != _splits(s):
                yield {"blocks": blocks}


def _loads_in_flight(s: Schedule, default: Schedule, card: Card) -> Changes:
    if s.loads > 1 and not s.cached:
        yield from ({"loads": loads} for loads in (s.loads * 2, s.loads // 2) if loads <= MOST_KEPT)


def _retune(s: Schedule, default: Schedule, card: Card) -> Changes:
    yield vars(default)


def _block_of(other: Schedule, s: Schedule) -> dict[str, Any]:
    return sharing(other.threads, other.rows, s)


SERIAL = Technique(
    "serial", (), (), "One thread does it all, as a CPU would. It is the baseline for the others."
)

TECHNIQUES = (
    Technique(
        "thread-per-row",
        IDLE,
        ("threads",),
        "Each {row} gets a thread of its own. No {row} needs another, so they all run at once.",
        _thread_per_row,
    ),
    Technique(
        "block-per-row",
        IDLE,
        ("blocks",),
        "Each {row} gets a block of its own. No {row} needs another, so they all run at once.",
        _block_per_row,
    ),
    Technique(
        "threads",
        ("uncoalesced loads", *IDLE, "latency"),
        ("sectors loaded", "threads"),
        "{s.threads} threads share {each_row}, and take its elements in turn. A warp's lanes read "
        "neighbouring addresses, so their loads coalesce.{partials}",
        _threads,
    ),
    Technique(
        "threads-and-shuffle",
        ("uncoalesced loads", *IDLE),
        ("sectors loaded", "threads"),
        "{s.threads} threads share {each_row}, so that their loads coalesce, and combine their "
        "partial totals with warp shuffles.",
        _threads_that_shuffle,
    ),
    Technique(
        "stage",
        ("uncoalesced loads", "several passes", *BUSY),
        ("sectors loaded", "load requests"),
        "The rows are short and do not start on a sector, but a block's rows are one run of "
        "memory. It goes to shared memory in wide loads, and the threads read it there.",
        _stage,
    ),
    Technique(
        "registers",
        ("several passes",),
        ("sectors loaded",),
        "Each thread loads its share of {the_row} once, and keeps it in registers for the later "
        "loops. Only what does not fit there is read again.",
        _cache,
    ),
    Technique(
        "fuse",
        ("several passes",),
        ("sectors loaded", "load requests", "barriers"),
        "Reductions share a loop, so that each element that is loaded serves them all.{online}",
        _fuse,
    ),
    Technique(
        "blocks",
        (*IDLE, "latency"),
        ("blocks",),
        "Up to {s.blocks:,} blocks share the work in a grid-stride loop, which fills every SM."
        "{merging}",
        _blocks,
    ),
    Technique(
        "grid-stride",
        (*BUSY, "atomics"),
        ("blocks",),
        "Only {s.blocks:,} blocks are launched, which the card holds at once. Each thread takes "
        "many elements in a grid-stride loop, and a block combines its threads just once.",
        _grid_stride,
    ),
    Technique(
        "tree",
        BUSY,
        ("shared loads in a row",),
        "The threads combine their partial totals in a tree in shared memory: {levels} levels, "
        "where one thread went through all {s.threads}.",
        _tree,
    ),
    Technique(
        "shuffle",
        BUSY,
        ("barriers", "shared loads"),
        "A warp's lanes combine their partial totals with shuffles, from register to register, "
        "with no barrier between the levels.",
        _shuffle,
    ),
    Technique(
        "vectorise",
        BUSY,
        ("load requests",),
        "One load brings {s.width} neighbouring elements. That takes fewer instructions, and "
        "keeps more bytes in flight.",
        _vectorise,
    ),
    Technique(
        "unroll",
        BUSY,
        ("waits for memory", "instructions"),
        "A thread issues {s.loads} loads of each array before it uses any, so it waits once for "
        "them all.",
        _unroll,
    ),
    Technique(
        "rows-per-thread",
        BUSY,
        ("blocks",),
        "Each thread takes {s.batch} rows, and loads them together. One short row keeps too few "
        "bytes in flight.",
        _batch,
    ),
)

# These change only numbers, so they wait until no technique helps.
TUNINGS = (
    Technique(
        "block-shape",
        (*IDLE, *BUSY),
        ("threads", "barriers", "waits for memory", "instructions"),
        "A block now has {s.threads} threads on {each_row}. More threads hide more waiting, and "
        "fewer have less to combine at the end.",
        _block_shape,
    ),
    Technique(
        "grid-size",
        (*IDLE, *BUSY),
        ("blocks",),
        "The grid now has up to {s.blocks:,} blocks. More blocks hide more waiting, and fewer "
        "have less to combine at the end.",
        _grid_size,
    ),
    Technique(
        "loads-in-flight",
        BUSY,
        ("waits for memory", "instructions"),
        "A thread now has {s.loads} loads in flight. More of them hide more waiting, and fewer "
        "leave less for the slow loop at the end.",
        _loads_in_flight,
    ),
    Technique(
        "retune",
        (*IDLE, *BUSY),
        ("sectors loaded", "waits for memory", "instructions"),
        "No one change helps, but several together do: this is the schedule that "
        "reducelab.evaluate would choose.",
        _retune,
    ),
)
