"""The loops that take a thread along its row once: to add to some totals, or to store a finish."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from reducelab.formula.dtypes import DType
from reducelab.optimize.emitter.accumulators import Batch, absorb
from reducelab.optimize.emitter.expressions import Scope
from reducelab.optimize.emitter.names import is_reserved
from reducelab.optimize.emitter.places import Places
from reducelab.optimize.emitter.text import Lines, bracketed, plus, times, under, unrolled, when
from reducelab.optimize.nest import Store
from reducelab.optimize.schedule import WIDEST_LOAD
from reducelab.optimize.values import Load, Total, Value, streamed

VECTORS = {"f32": "float", "f64": "double", "i32": "int", "i64": "longlong", "u64": "ulonglong"}
WORDS = {16: "uint4", 8: "uint2", 4: "unsigned", 2: "unsigned short"}
ROLLED = "#pragma unroll 1"


@dataclass(frozen=True)
class Turn:
    """What a thread takes in one turn of a loop."""

    i: str
    """Where it starts."""
    count: int = 1
    """Loads of each array. Load k starts k gaps further on."""
    wide: bool = True


def vector_type(dtype: DType, width: int) -> str:
    if width == 1:
        return dtype.cpp
    return (
        f"{VECTORS[dtype.name]}{width}" if dtype.name in VECTORS else WORDS[width * dtype.itemsize]
    )


def first_index(p: Places) -> str:
    s = p.schedule
    return plus(p.head, times(p.split, p.loads, p.gap), times(p.t, s.along))


def keep_row(p: Places) -> Lines:
    """Load the registers that every later loop reads."""
    turn = Turn("first", p.schedule.loads)
    inside = f"{_start(p, turn)} < tail"
    return ["// The row is read once, and stays in registers.", *_load(p, _kept(p), turn, inside)]


class Sweep:
    def __init__(self, p: Places, totals: Sequence[Total] = (), stores: Sequence[Store] = ()):
        self.p, self.s, self.totals, self.stores = p, p.schedule, totals, stores
        self.ends = [*(total.operands[0] for total in totals), *(store.value for store in stores)]
        self.loads = streamed(self.ends)

    def lines(self) -> Lines:
        p, s = self.p, self.s
        if s.factor > 1 and not s.threaded:
            return self._split_in_one_thread()
        if s.cached:
            start = _start(p, Turn("first", s.loads))
            kept = {load: _register(p, load, Turn("first", s.loads)) for load in _kept(p)}
            place = "i" if s.loads > 1 else start
            turn = when([f"{place} < tail"], self._turn(Turn(place), kept))
            turn = [f"Index i = {start};"] * (s.loads > 1) + turn
            return [*unrolled("k", p.loads if s.loads > 1 else 1, turn), *self._ends()]
        first, step = first_index(p), _step(times(p.splits, p.loads, p.gap))
        if s.loads == 1:
            loop = under(f"for (Index i = {first}; i < {p.tail}; {step})", self._turn(Turn("i")))
            return [ROLLED] * (s.width > 1 or s.batch > 1) + loop + self._ends()
        last = times("LOADS - 1", p.gap)
        return [
            f"i = {first};",
            ROLLED,
            *under(f"for (; i + {last} < {p.tail}; {step})", self._turn(Turn("i", s.loads))),
            f"{ROLLED}  // fewer than LOADS are left",
            *under(f"for (; i < {p.tail}; {_step(p.gap)})", self._turn(Turn("i"))),
            *self._ends(),
        ]

    def _ends(self) -> Lines:
        """One at a time, the elements that the wide loads or the registers did not cover."""
        p = self.p
        if p.tail != "tail":
            return []
        first, step = plus(times(p.split, p.threads), p.t), times(p.splits, p.threads)
        body = self._turn(Turn("j" if p.head == "0" else "place", wide=False))
        if p.head == "0":
            header = f"for (Index j = {plus('tail', first)}; j < {p.end}; {_step(step, 'j')})"
        else:
            header = f"for (Index j = {first}; j < head + {p.end} - tail; {_step(step, 'j')})"
            body = ["Index place = j < head ? j : tail + j - head;", *body]
        why = "what the registers do not hold" if self.s.cached else "what wide loads cannot reach"
        return [f"{ROLLED}  // {why}", *under(header, body)]

    def _split_in_one_thread(self) -> Lines:
        p = self.p
        if not (self.s.rfactored and self.totals):
            inner = f"for (Index i = outer; i < outer + THREADS && i < {p.end}; ++i)"
            outer = f"for (Index outer = 0; outer < {p.end}; outer += THREADS)"
            return under(outer, under(inner, self._turn(Turn("i"))))
        whole = {total: p.known[total] for total in self.totals}
        partial = {total: name.lstrip("$") + "_partial" for total, name in whole.items()}
        p.known |= partial.items()
        inner = f"for (Index i = t; i < {p.end}; i += THREADS)"
        body = [
            *(f"{p.kinds[t].type} {partial[t]} = {p.kinds[t].identity};" for t in self.totals),
            *under(inner, self._turn(Turn("i"))),
            *(p.kinds[total].merge(whole[total], partial[total]) for total in self.totals),
        ]
        p.known |= whole.items()
        return under("for (int t = 0; t < THREADS; ++t)", body)

    def _turn(self, turn: Turn, kept: dict[Load, str] | None = None) -> Lines:
        """Load everything, then use it."""
        p, s, kept = self.p, self.s, kept or {}
        early = turn.wide and s.width == 1 and turn.count * s.batch > 1
        fresh = [
            load
            for load in self.loads
            if load not in kept and (early or (turn.wide and s.is_wide(load.access)))
        ]
        held = kept | {load: _register(p, load, turn) for load in fresh}
        along = s.along if turn.wide else 1
        lane = "r" if s.across > 1 else "e"
        index = plus(_start(p, turn), "e" * (along > 1))

        def read(load: Load) -> str:
            if load not in held:
                return p.element(load.access, index)
            return f"at<{load.dtype.cpp}>({held[load]}, {lane})" if s.width > 1 else held[load]

        def packets(value: Value) -> str | None:
            whole = along * value.dtype.itemsize == WIDEST_LOAD
            if not isinstance(value, Load) or value not in held or not whole:
                return None
            return held[value].removesuffix("[k]") if turn.count > 1 else f"&{held[value]}"

        def index_of(slot: str) -> str:
            if turn.count == 1:
                return plus(turn.i, slot)
            if along == 1:
                return plus(turn.i, times(slot, p.gap))
            return f"{turn.i} + {slot} / {along} * {bracketed(p.gap)} + {slot} % {along}"

        scope = Scope(p.known, read)
        shared = scope.share(self.ends, p.temporary)
        loads = "LOADS" if turn.count > 1 else 1
        # Past the last row, only the registers can be read: they hold zeros.
        reads_rows = any(load.access.per_row and load not in held for load in self.loads)
        unsafe = (s.batch > 1 or not turn.wide) and p.r and (reads_rows or self.stores)
        live = p.live if unsafe else ""
        if self.stores:
            using = unrolled("k", loads, self._store(turn, scope, shared, index, live))
        else:
            slot = plus(times("k", along) if turn.count > 1 else "", "e" * (along > 1))
            batch = Batch(turn.count * along, times(loads, along), slot, index, index_of, packets)
            steps = [absorb(t, p.kinds[t], p.known[t], scope, batch) for t in self.totals]
            before, inside, after = ([*chain(*lines)] for lines in zip(*steps, strict=True))
            loop = unrolled("k", loads, unrolled("e", along, inside and shared + inside))
            using = p.each_row(when([live], before + loop + after))
        return _load(p, fresh, turn) + using

    def _store(self, turn: Turn, scope: Scope, shared: Lines, index: str, live: str) -> Lines:
        p, s = self.p, self.s
        before, inside, after = [], [*shared], []
        # A result may take an input's place, so all are worked out before any is stored.
        for number, (access, value, _) in enumerate(self.stores):
            text = scope.code(value, access.dtype).text
            if turn.wide and s.is_wide(access):
                wide, name = vector_type(access.dtype, s.width), f"{access.name}_packet"
                place = p.element(access, _start(p, turn), "row" if s.across > 1 else None)
                before.append(f"{wide} {name};")
                inside.append(f"put({name}, {'r' if s.across > 1 else 'e'}, {text});")
                after.append(f"*reinterpret_cast<{wide}*>(&{place}) = {name};")
                continue
            if len(self.stores) > 1:
                inside.insert(len(shared), f"{access.dtype.cpp} result{number} = {text};")
                text = f"result{number}"
            inside.append(f"{p.element(access, index)} = {text};")
        if turn.wide and s.across > 1:
            return before + p.each_row(inside) + after
        lanes = unrolled("e", s.along if turn.wide else 1, inside)
        return p.each_row(when([live], before + lanes + after))


def _kept(p: Places) -> list[Load]:
    s = p.schedule
    return [load for load in p.nest.reread if s.width == 1 or s.is_wide(load.access)]


def _start(p: Places, turn: Turn) -> str:
    return plus(turn.i, times("k", p.gap) if turn.count > 1 else "")


def _step(size: str, counter: str = "i") -> str:
    return f"++{counter}" if size == "1" else f"{counter} += {size}"


def _by_row(p: Places, load: Load) -> bool:
    return p.schedule.batch > 1 and load.access.per_row


def _register(p: Places, load: Load, turn: Turn) -> str:
    array, width = load.access.name, p.schedule.width
    name = f"{array}{width}" if width > 1 else f"{array}_loaded"
    if width > 1 and (array[-1].isdigit() or is_reserved(name)):
        name = f"{array}_{width}"
    name = p.name(load, name)
    return name + "[r]" * _by_row(p, load) + "[k]" * (turn.count > 1)


def _load(p: Places, loads: Sequence[Load], turn: Turn, inside: str = "") -> Lines:
    s, count = p.schedule, "LOADS" if turn.count > 1 else 1
    declarations: Lines = []
    once: Lines = []
    by_row: Lines = []
    for load in loads:
        wide, register = vector_type(load.dtype, s.width), _register(p, load, turn)
        source = p.element(load.access, _start(p, turn), "row" if s.across > 1 else None)
        if s.width > 1:
            source = f"*reinterpret_cast<const {wide}*>(&{source})"
        guarded = inside or _by_row(p, load)
        if turn.count == 1 and not guarded:
            declarations.append(f"{wide} {register} = {source};")
        else:
            array = register.replace("[r]", "[BATCH]").replace("[k]", "[LOADS]")
            declarations.append(f"{wide} {array}{' = {}' * bool(guarded)};")
            (by_row if _by_row(p, load) else once).append(f"{register} = {source};")
    rows = p.each_row(by_row and when([inside, p.live], by_row))
    return declarations + unrolled("k", count, (once and when([inside], once)) + rows)
