"""How partial totals meet: among the threads of a block, and among blocks."""

from collections.abc import Sequence

from reducelab.devices.card import WARP
from reducelab.optimize.emitter.accumulators import Accumulator
from reducelab.optimize.emitter.places import Places
from reducelab.optimize.emitter.text import Lines, indented, plus, times, under, when
from reducelab.optimize.values import Total


def across_threads(p: Places, totals: Sequence[Total]) -> Lines:
    if p.schedule.threads == 1:
        return []
    return p.each_row([f"{p.known[t]} = {_function(p, p.kinds[t])}({p.known[t]});" for t in totals])


def cross_thread_functions(p: Places) -> list[Lines]:
    kinds = list(p.kinds.values()) if p.schedule.threads > 1 else []
    again = p.schedule.thread_rows > 1 or p.schedule.cooperative
    in_a_loop = bool(p.nest.kept) and not p.schedule.rows_on_blocks
    return [
        _cross_thread(p, kind, again or in_a_loop or kinds.count(kind) > 1)
        for kind in dict.fromkeys(kinds)
    ]


def _function(p: Places, kind: Accumulator) -> str:
    whole = "column" if p.nest.columns else "row" if p.nest.kept else "block"
    return p.name(kind, f"{kind.name}_of_{whole}")


def _cross_thread(p: Places, kind: Accumulator, again: bool) -> Lines:
    s = p.schedule
    body = (_by_shuffles if s.crossing == "shuffle" else _through_shared)(p, kind)
    if again and any("__shared__" in line for line in body):
        body.append("__syncthreads();  // all have read it before the next call writes it")
    who = "the first warp gets" if _first_warp_only(p) else "each gets"
    if body[-1].startswith("mine = "):
        body.append(body.pop().replace("mine =", "return"))
    else:
        body.append("return mine;")
    whose = "its row's" if p.nest.kept else "the"
    return [
        f"// Every thread of the block calls it with its partial, and {who} {whose} total.",
        f"__device__ {kind.type} {_function(p, kind)}({kind.type} mine) {{",
        *indented(body),
        "}",
    ]


def _through_shared(p: Places, kind: Accumulator) -> Lines:
    s = p.schedule

    def cell(t: str, row: str = "threadIdx.x" if s.rows_on_x else "threadIdx.y") -> str:
        if s.rows == 1:
            return f"tile[{t}]"
        return f"tile[{t}][{row}]" if s.rows_on_x else f"tile[{row}][{t}]"

    if s.crossing == "serial":
        adding = under("for (int j = 1; j < THREADS; ++j)", [kind.merge("mine", cell("j"))])
        step = [
            *when(["t == 0"], [*adding, f"{cell('0')} = mine;"]),
            "__syncthreads();  // the total is stored before the others read it",
        ]
    else:
        even = s.threads.bit_count() == 1
        half = "THREADS / 2" if even else 1 << (s.threads.bit_length() - 1)
        level = [
            *when(
                ["t < s", "" if even else "t + s < THREADS"], [kind.merge(cell("t"), cell("t + s"))]
            ),
            "__syncthreads();  // this level is written before the next one reads it",
        ]
        step = ["#pragma unroll", *under(f"for (int s = {half}; s > 0; s /= 2)", level)]
    return [
        f"__shared__ {kind.type} {cell('THREADS', 'ROWS')};",
        f"int t = threadIdx.{'y' if s.rows_on_x else 'x'};",
        f"{cell('t')} = mine;",
        "__syncthreads();  // the tile is full before anyone reads it",
        *step,
        f"mine = {cell('0')};",
    ]


def _by_shuffles(p: Places, kind: Accumulator) -> Lines:
    s = p.schedule
    other = "shuffle_xor(mine, gap)" if kind.is_struct else "__shfl_xor_sync(0xffffffff, mine, gap)"

    def shuffles(lanes: str) -> Lines:
        if kind.of_lanes:
            return [f"mine = {kind.of_lanes}<{lanes}>(mine);"]
        first = "16" if lanes == "32" else f"{lanes} / 2"
        loop = under(f"for (int gap = {first}; gap > 0; gap /= 2)", [kind.merge("mine", other)])
        return ["#pragma unroll", *loop]

    if s.threads <= WARP:
        return shuffles("THREADS")
    size, row = ("[ROWS]", "[threadIdx.y]") if s.rows > 1 else ("", "")
    second = [f"mine = warp_totals{row}[t % WARPS];", *shuffles("WARPS")]
    return [
        "constexpr int WARPS = THREADS / 32;",
        f"__shared__ {kind.type} warp_totals{size}[WARPS];",
        "unsigned t = threadIdx.x;",
        *shuffles("32"),
        f"if (t % 32 == 0) warp_totals{row}[t / 32] = mine;",
        "__syncthreads();  // every warp's total is stored before any is read",
        *when(["t < 32" * _first_warp_only(p)], second),
    ]


def _first_warp_only(p: Places) -> bool:
    """The other warps need the total only if a later loop does."""
    s, nest = p.schedule, p.nest
    return (
        s.crossing == "shuffle" and s.threads > WARP and len(nest.phases) == 1 and not nest.finish
    )


def scratch(p: Places) -> Lines:
    """The global memory in which blocks meet."""
    s = p.schedule
    if s.blocks == 1 or not p.nest.totals:
        return []
    size = times(2 if s.in_rounds else 1, "BLOCKS", p.block_rows)
    tickets = (
        "__device__ unsigned tickets[BLOCKS];" if p.nest.kept else "__device__ unsigned tickets;"
    )
    return [
        "// The blocks leave their totals here, so two launches must not overlap.",
        *["// Rounds use its halves in turn, as a slow block may still read the last one's."]
        * s.in_rounds,
        *(f"__device__ {p.kinds[t].type} {_partials(p, t)}[{size}];" for t in p.nest.totals),
        *([] if s.cooperative else [tickets]),
    ]


def across_blocks(p: Places, totals: Sequence[Total]) -> Lines:
    s = p.schedule
    if s.blocks == 1:
        return []

    lane = f"threadIdx.{'x' if s.rows_on_x else 'y'}" * (s.rows > 1)

    row = f"{p.row} - first_row" if s.in_rounds else p.row

    def slot(total: Total, split: str) -> str:
        if p.nest.columns:  # neighbouring threads have neighbouring places
            lanes = times("gridDim.x", "ROWS" if s.rows > 1 else 1)
            layer = plus(times(split, p.thread_rows), "r" * bool(p.r))
            mine = plus(times("blockIdx.x", "ROWS" if s.rows > 1 else 1), lane)
            place = plus(times(layer, lanes), mine)
        else:
            place = plus(times(row, p.splits), split)
        if s.in_rounds:
            place = plus(times("round % 2", "BLOCKS", p.block_rows), place)
        return f"{_partials(p, total)}[{place}]"

    if s.cooperative:
        why = "// Every block waits for the others, and then combines their totals for itself."
        waiting = "cooperative_groups::this_grid().sync();"
    else:
        why = "// The last block to finish combines the totals in a fixed order, for the same bits."
        tickets = "&tickets[blockIdx.x]" if p.nest.kept else "&tickets"
        waiting = f"if (!is_last_block({tickets}, {p.splits})) return;"
    leaving = p.each_row([f"{slot(t, p.split)} = {p.known[t]};" for t in totals])
    gathering = p.each_row([p.kinds[t].merge(p.known[t], slot(t, "b")) for t in totals])
    several = s.rows > 1 and not s.cooperative
    step = "b += THREADS" if s.threads > 1 else "++b"
    body = [
        *when(["t == 0" * (s.threads > 1)], leaving),
        *["__syncthreads();  // all are stored before the ticket is taken"] * several,
        waiting,
        *p.each_row([f"{p.known[t]} = {p.kinds[t].identity};" for t in totals]),
        *under(f"for (int b = {p.t}; b < {p.splits}; {step})", gathering),
        *across_threads(p, totals),
    ]
    return [why, *when([f"{p.splits} > 1"], body)]


def _partials(p: Places, total: Total) -> str:
    return p.variable(total, p.kinds[total].name).lstrip("$") + "_partials"
