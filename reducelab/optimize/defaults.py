"""The schedule that is used when nothing has been tuned. Its numbers are the constants below."""

from contextlib import suppress
from dataclasses import dataclass, replace

from reducelab.devices.card import WARP, Card
from reducelab.harness.program import LARGEST_BLOCK
from reducelab.optimize.emitter.accumulators import accumulator_for
from reducelab.optimize.emitter.kernel import COOPERATING_THREADS
from reducelab.optimize.moves import MOST_BLOCKS, IllegalMove, apply
from reducelab.optimize.problem import Problem
from reducelab.optimize.reading import can_stage, staging_factor, widest_loads
from reducelab.optimize.schedule import SECTOR, Move, Schedule

BLOCK = 256
LOADS = 4
"""Wide loads in flight for each thread. 512 such threads keep an H100's SM busy."""
MOST_KEPT = 8
"""Wide loads that a thread keeps in registers: 32 of the 64 that each of 1024 threads can have."""
THREADS_WITH_STRUCTS = 1024
"""On each SM, as wide loads and a struct take up to 64 registers."""
WORTH_SPLITTING = 16
"""Loads for each thread: four waits for memory, about as long as it takes to merge blocks."""
WORTH_DOUBLING = 16
"""Narrow loads for each thread, from which it keeps twice as many in flight."""
WORTH_INVERTING = 8
"""Loads for each thread, whose divisions cost more than setting up a multiplication."""
BYTES_IN_FLIGHT = 64
"""For each thread. One that has less to load from a row takes several rows."""
MOST_IN_FLIGHT = 8
COLUMN_BYTES = 256
"""That a block reads side by side, where it has the choice."""


@dataclass(frozen=True)
class Choice:
    """The numbers that `reducelab tune` searches. The rest of a schedule follows from them."""

    block: int
    loads: int
    """Loads that a thread has in flight. Each brings 16 bytes where the layout allows."""
    grid: int
    """Blocks that share a row. A whole array is one row."""
    factor: int
    """Threads of a block that share a row."""

    @classmethod
    def of(cls, s: Schedule) -> "Choice":
        grid = s.grid(s.problem.rows, s.problem.length)
        return cls(s.threads * s.rows, s.loads, grid[bool(s.nest.kept)], s.threads)


def fastest(problem: Problem, card: Card) -> Schedule:
    block = BLOCK
    if problem.rows * problem.length == 0:
        return with_choice(problem, card, Choice(block, 1, 1, 1))
    while True:
        try:
            return _kept_on_chip(problem, card) or _streamed(problem, card, block)
        except IllegalMove:  # so many accumulators that they overfill shared memory
            if (block := block // 2) == 0:
                raise


def with_choice(problem: Problem, card: Card, choice: Choice, *, cached: bool = False) -> Schedule:
    """The schedule with these numbers, and the widest loads that they allow."""
    factor, rows = choice.factor, choice.block // choice.factor
    s, kept = Schedule(problem), bool(problem.nest(fused=True).kept)
    staged = choice.grid == 1 and not cached and can_stage(problem, choice.block, factor)
    # On the chip, several plain loops are quicker than one clever one. But an online softmax costs
    # less than a second wait for the whole grid, unless there is an exp for every two bytes.
    online = choice.grid > 1 and any(t.kind == "softmax" for t in problem.nest(fused=True).totals)
    online = online and s.nest.accesses[0].dtype.itemsize >= 4
    if online or not (cached or (staged and problem.nest(fused=True).reread)):
        s = _if_legal(s, Move("fuse"))
    if kept:
        s = apply(s, Move("bind", "row", "blocks"))
        s = apply(s, Move("bind", "row", "threads", rows)) if rows > 1 else s
    if factor > 1:
        s = apply(s, Move("split", factor), *[Move("rfactor")] * bool(s.nest.totals))
        s = apply(s, Move("bind", "i", "threads"), Move("store_predicate"))
        s = apply(s, Move("reorder")) if rows > 1 and goes_across(problem) else s
        s = _if_legal(s, Move("cross_thread", "shuffle"), Move("cross_thread", "tree"))
    s = apply(s, *([Move("stage")] if staged else widest_loads(problem).moves))
    s = apply(s, Move("unroll", choice.loads)) if choice.loads > 1 else s
    s = apply(s, Move("cache")) if cached else s
    if staged and s.nest.reread and problem.length <= factor * 2 * MOST_KEPT:
        s = apply(s, Move("unroll", -(-problem.length // factor)), Move("cache"))
    if problem.length >= WORTH_INVERTING * choice.grid * factor * s.along:
        s = _if_legal(s, Move("fast_divide"))
    if choice.grid == 1:
        return _batched(s, card)
    # The most that gives the same grid, so that other sizes get the same kernel.
    down = -(-problem.rows // s.block_rows)
    useful, full = -(-problem.length // s.turn), resident(s, card, choice.block)
    blocks = full if min(full // down, useful) == choice.grid else choice.grid * down
    blocks = full if cached else blocks
    s = replace(s, fixed_grid=choice.grid > useful and not cached)
    return apply(s, Move("bind", "i", "blocks", min(blocks, MOST_BLOCKS)))


def _streamed(problem: Problem, card: Card, block: int) -> Schedule:
    """Coalesce first, then fill the card, with no more threads on a row than those two need."""
    wide = widest_loads(problem)
    nest, count = wide.nest, problem.length // wide.along
    loads = LOADS if len(nest.accesses) <= 3 else LOADS // 2
    if staging := staging_factor(problem, block):
        few = nest.reread and problem.length < 4 * loads * staging  # too few to unroll
        return with_choice(problem, card, Choice(block, 1 if few else loads, 1, staging))
    lanes = -(-problem.rows // wide.across)
    itemsize = nest.accesses[0].dtype.itemsize if nest.accesses else 4
    if not nest.kept:
        fewest = most = block
    elif goes_across(problem):
        side_by_side = min(WARP, COLUMN_BYTES // (wide.across * itemsize))
        fewest, most = 1, block // min(lanes, side_by_side)
    else:
        # A row's threads take at least a sector between them, and a warp's worth if it is long.
        sector = min(SECTOR // ((1 if wide.peeled else wide.along) * itemsize), count)
        fewest, most = max(sector, min(WARP, count // loads)), block
    filling = 2 * card.sms * card.threads_per_sm // lanes
    factor = power_of_two_in(min(most, max(fewest, min(filling, count // loads))))
    rows = min(block // factor, lanes) if goes_across(problem) else block // factor

    splits = 1
    if count // factor > (WORTH_SPLITTING if nest.kept else loads):
        room = resident(wide, card, factor * rows) // -(-lanes // rows)
        splits = max(1, min(room, -(-count // (factor * loads))))
    if wide.width == 1 and count // (factor * splits) >= WORTH_DOUBLING:
        loads *= 2  # each brings so little
    loads = power_of_two_in(min(loads, count // factor)) if nest.kept else loads
    return with_choice(problem, card, Choice(factor * rows, loads, splits, factor))


def _kept_on_chip(problem: Problem, card: Card) -> Schedule | None:
    """If several loops read a row, and it fits in registers, they read it from there."""
    wide, reread = widest_loads(problem), problem.nest(fused=False).reread
    if not problem.nest(fused=True).reread or staging_factor(problem, BLOCK):
        return None
    most = max(1, MOST_KEPT // len(reread)) * (1 if wide.width > 1 else 2)
    count, lanes = max(1, problem.length // wide.along), -(-problem.rows // wide.across)
    sector = max(1, SECTOR // (wide.width * wide.nest.accesses[0].dtype.itemsize))
    fewest, side_by_side = (1, min(sector, lanes)) if goes_across(problem) else (sector, 1)
    # Few loads for each thread while blocks are small, and then as many as there is room for.
    factor = max(
        min(fewest, _power_of_two_over(count)), _power_of_two_over(count / min(most, LOADS))
    )
    if factor * side_by_side > BLOCK:
        factor = max(_power_of_two_over(count / most), power_of_two_in(BLOCK // side_by_side))
    factor = min(factor, power_of_two_in(LARGEST_BLOCK // side_by_side))
    rows = max(side_by_side, BLOCK // factor) if wide.nest.kept else 1
    splits = -(-count // (factor * most))
    if splits > 1 and splits * -(-lanes // rows) > resident(wide, card, factor * rows):
        # The rows take the card in rounds, and small blocks fill it more evenly.
        factor, count = (
            min(factor, power_of_two_in(BLOCK // rows)),
            -(-problem.length // wide.along),
        )
        room = resident(wide, card, factor * rows)
        if not (in_a_round := room // -(-count // (factor * most))):
            return None
        splits = room // in_a_round
    choice = Choice(factor * rows, -(-count // (factor * splits)), splits, factor)
    with suppress(IllegalMove):
        return with_choice(problem, card, choice, cached=True)
    return None


def _batched(s: Schedule, card: Card) -> Schedule:
    """Give each thread several rows if one leaves too few bytes in flight, and rows are plenty."""
    if not s.nest.kept or (s.threads > 1 and (s.crossing != "shuffle" or s.threads > WARP)):
        return s
    each = -(-s.problem.length // s.threads) if s.staged else s.loads * s.width
    in_flight = each * sum(a.dtype.itemsize for a in s.nest.accesses if a.per_row)
    accumulators = sum(accumulator_for(total, s.problem.index).nbytes for total in s.nest.totals)
    limits = (
        BYTES_IN_FLIGHT // max(in_flight, accumulators, 1),  # both take registers
        MOST_IN_FLIGHT // (1 if s.staged else s.loads),
        s.problem.rows // (resident(s, card, s.threads * s.rows) * s.rows),
    )
    batch = power_of_two_in(min(limits))
    return _if_legal(s, Move("unroll", batch, "row")) if batch > 1 else s


def resident(s: Schedule, card: Card, block: int) -> int:
    """The blocks that the card runs at once."""
    nest, each = s.problem.nest(fused=True), card.resident_blocks(block)
    kinds = [accumulator_for(total, s.problem.index) for total in nest.totals]
    if len(nest.phases) + bool(nest.finish) > 1:
        each = min(each, 16, COOPERATING_THREADS // block)
    elif (
        len(kinds) > 1 or len(nest.accesses) > 1 or s.across > 1 or any(k.is_struct for k in kinds)
    ):
        each = min(each, THREADS_WITH_STRUCTS // block)
    return card.sms * each


def goes_across(problem: Problem) -> bool:
    """Whether an element's nearest neighbour in memory is in the next row."""
    nest = problem.nest(fused=True)
    if not nest.kept or not nest.accesses:
        return bool(nest.kept)
    lead = nest.accesses[0]
    down, along = (abs(problem.count(s[-1])) for s in (lead.row_strides, lead.element_strides))
    return nest.columns or 0 < down < along


def _if_legal(s: Schedule, *alternatives: Move) -> Schedule:
    for move in alternatives:
        with suppress(IllegalMove):
            return apply(s, move)
    return s


def power_of_two_in(limit: int) -> int:
    return 1 << (max(limit, 1).bit_length() - 1)


def _power_of_two_over(least: float) -> int:
    return 1 << (max(int(-(-least // 1)), 1) - 1).bit_length()
