"""How to read a problem's rows so as to fetch each sector once, in the widest loads."""

from collections import Counter
from contextlib import suppress

from reducelab.devices.card import WARP
from reducelab.optimize.emitter.accumulators import accumulator_for
from reducelab.optimize.moves import IllegalMove, apply
from reducelab.optimize.problem import Problem
from reducelab.optimize.schedule import SECTOR, WIDEST_LOAD, Move, Schedule
from reducelab.optimize.values import ONE

LONGEST_STAGED = 1024
"""Elements. A longer row shares under 4% of its sectors, and is quicker to reduce as it lies."""
LARGEST_RUN = 40 * 1024
SHORTEST_PEELED = 8 * SECTOR
ACCUMULATOR_BYTES = 96
"""For all the columns that a thread's wide load reaches."""
SHORT_COLUMN = 64
"""Elements. The results of shorter ones are too many to store one by one."""
WORTH_MERGING = 48
"""Times the cube of those bytes, the elements that repay merging them: 200K for a sum's float4."""
THREAD_TURNS = 8
"""What one more thread on a row costs, in turns of shared memory, if it has several loops."""
BANK_BYTES, ALL_BANKS_BYTES = 4, 128


def widest_loads(problem: Problem) -> Schedule:
    """A schedule with only the moves that make its loads as wide as the sizes allow."""
    nest = problem.nest(fused=True)
    plain = Schedule(problem, fused=True, rows_on_blocks=bool(nest.kept))
    if is_ragged(problem) and problem.length * _itemsize(problem) >= SHORTEST_PEELED:
        with suppress(IllegalMove):
            return apply(plain, Move("peel"), Move("vectorise"))
    inner = problem.count((nest.kept if nest.columns else nest.reduced)[-1])
    flat = not nest.kept and len(nest.reduced) == 1
    for width in (16, 8, 4, 2):
        if (flat or inner % width == 0) and (not nest.columns or _pays_across(problem, width)):
            with suppress(IllegalMove):
                return apply(plain, Move("vectorise", width))
    return plain


def _pays_across(problem: Problem, width: int) -> bool:
    """Each column of a wide load has its own accumulators to keep, to merge and to store."""
    nest = problem.nest(fused=True)
    nbytes = width * sum(accumulator_for(total, problem.index).nbytes for total in nest.totals)
    stored = max(store.access.dtype.itemsize for store in nest.stores)
    if problem.length < SHORT_COLUMN:
        return nbytes <= ACCUMULATOR_BYTES and stored * width <= WIDEST_LOAD
    enough = problem.rows * problem.length >= nbytes**3 * WORTH_MERGING
    return nbytes <= ACCUMULATOR_BYTES and enough


def is_ragged(problem: Problem) -> bool:
    """Whether each row is one run, but loading it alone would split a sector or a wide load."""
    nest = problem.nest(fused=True)
    if [each.element_strides for each in nest.accesses[:1]] != [(ONE,)] or nest.columns:
        return False
    lead = nest.accesses[0]
    steps = [problem.count(stride) for stride in lead.row_strides] + [problem.length] * bool(
        nest.kept
    )
    # Rows of one load need no help, since a warp takes 32 of them at once. Nor is a split sector
    # worth narrow loads of what all rows share, or a row that its registers do not quite hold.
    alone = problem.length * lead.dtype.itemsize == WIDEST_LOAD
    shares = bool(nest.kept) and not all(each.per_row for each in nest.accesses)
    piece = WIDEST_LOAD if alone or shares or nest.reread else SECTOR
    starts = [problem.offsets.get(lead.name, 0), *(step * lead.dtype.itemsize for step in steps)]
    return any(start % piece for start in starts)


def can_stage(problem: Problem, block: int, factor: int) -> bool:
    """A block's rows must be one run that fits in shared memory, and must meet by shuffles."""
    s = Schedule(problem, fused=True, rows=block // factor, staged=True)
    rooms = [s.room(each) for each in s.nest.accesses if s.is_staged(each)]
    # What all rows share is still read from global memory, which only short rows can afford.
    longest = LONGEST_STAGED if len(rooms) == len(s.nest.accesses) else LONGEST_STAGED // 16
    short = problem.length <= longest and 0 < sum(rooms) <= LARGEST_RUN
    return short and is_ragged(problem) and WARP % factor == 0 == block % WARP and block > factor


def staging_factor(problem: Problem, block: int) -> int | None:
    """The threads on a row that take the fewest turns of shared memory, if any can stage it."""
    factors = [2**k for k in range(WARP.bit_length()) if can_stage(problem, block, 2**k)]
    return min(factors, key=lambda factor: _turns_for_32_rows(problem, factor), default=None)


def _turns_for_32_rows(problem: Problem, factor: int) -> int:
    itemsize, length = _itemsize(problem), problem.length
    word = max(itemsize, BANK_BYTES)
    banks = ALL_BANKS_BYTES // word  # which is also how many lanes are served at once
    elements = (lane // factor * length + lane % factor for lane in range(banks))
    words = {element * itemsize // word for element in elements}
    conflict = max(Counter(each % banks for each in words).values())
    shuffles = factor.bit_length() - 1  # they pass through the same crossbar
    setting_out = THREAD_TURNS if problem.nest(fused=True).reread else 0
    return factor * (-(-length // factor) * conflict + shuffles + setting_out)


def _itemsize(problem: Problem) -> int:
    return problem.nest(fused=True).accesses[0].dtype.itemsize
