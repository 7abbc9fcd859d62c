"""Why an answer was wrong. Each guess is put to the test with another launch."""

from dataclasses import replace
from typing import Any

import numpy as np

from reducelab.check.blame import identity_lines
from reducelab.check.runner import Bench, Run
from reducelab.check.values import Style, contenders, is_extreme, is_sum
from reducelab.check.witness import Witness
from reducelab.findings import Finding
from reducelab.formula.reference import Array
from reducelab.harness.case import Case

MOST_WORK_TO_BISECT = 100_000

# For each cause: why it is wrong, and the usual fix.
ADVICE = {
    "unwritten": (
        "Every block's slot of `out` goes into the answer, and an unwritten one holds leftovers.",
        "Have one thread of every block write out[blockIdx.x], even in a block with no elements. "
        "If out[0] gets the whole answer, add `// reducelab: output=total`.",
    ),
    "identity": (
        "What a thread starts from, or supplies when it has no element, must change nothing.",
        "Use 0 for a sum, the type's lowest value for a max (-INFINITY or INT_MIN; FLT_MIN is "
        "positive), and its highest for a min.",
    ),
    "unread": (
        "The threads' indices must cover the input, up to its last element.",
        "Check the index, its guard and the loop's stride, and that per_thread and grid in the "
        "launch line say what the kernel assumes.",
    ),
    "lost": (
        "Every value that is loaded must reach the thread that stores the result.",
        "Check that the strides run from half the block down to 1 with none left out, that an "
        "odd count keeps its last slot, and that each step combines rather than overwrites.",
    ),
    "repeated": (
        "Each element must be combined exactly once.",
        "Check that no two threads or turns share an index, that no stride is taken twice, and "
        "that only one thread adds each total to the result.",
    ),
    "overwritten": (
        "Each step must combine its two values with the op, and keep both.",
        "Check that the op is the launch line's, that no step assigns where it should add, and "
        "that a compare-and-swap is tried again when it fails.",
    ),
    "narrow": (
        "The answer fits the type of `out`, but something on the way to it does not.",
        "Give every variable and shared array the type of `out`, and convert each element before "
        "combining it.",
    ),
    "block order": (
        "A card runs blocks in any order: the one with the highest index need not finish last.",
        "Let each block take a ticket with an atomic, and the one with the last ticket finish.",
    ),
    "comparison": (
        "Signed and unsigned integers, and the bits of negative floats, are in different orders.",
        "Compare in the elements' own type. For floats, use an atomicCAS loop in place of an "
        "integer atomicMax or atomicMin.",
    ),
}


def unwritten_partials(bench: Bench, run: Run) -> Finding | None:
    """It is a fault even when the leftovers happen not to change the answer."""
    if not run.attempt.answers or not run.untouched().any():
        return None
    witness = Witness(run.case.data)
    again = bench.run(run.case, observers=[witness], leftovers=0)
    slots = np.flatnonzero(run.untouched() & again.untouched(0))
    if not slots.size:
        return None
    message = f"nothing writes out[{slots[0]}]"
    if slots.size > 1:
        message += f", or {slots.size - 1:,} more of the {len(run.partials):,} partial results"
    blank = Finding("wrong-result", (), "", n=run.case.data.size)
    return _because(blank, "unwritten", witness.lines("stores"), message, slot=int(slots[0]))


def diagnose(bench: Bench, run: Run, finding: Finding, *, shuffled: bool) -> Finding:
    """The finding about a wrong answer, with its cause and its lines if they can be found."""
    op, witness = bench.program.op, Witness(run.case.data)
    in_order = bench.run(run.case, observers=[witness])
    if shuffled and not in_order.findings:
        fact = "it is right only when the blocks run in the order of their indices"
        return _because(finding, "block order", witness.lines("stores"), fact)
    finding = replace(finding, lines=witness.lines("combines", "loads", "stores"))
    if run.case.data.ndim == 1 and is_extreme(op):
        return _diagnose_extreme(bench, run, finding, witness)
    if run.case.data.ndim == 1 and not witness.reads.all():
        return _unread(finding, witness)
    if run.case.data.ndim == 1 and is_sum(op) and run.work <= MOST_WORK_TO_BISECT:
        return _diagnose_sum(bench, run.case.data, finding, witness)
    return finding


def _diagnose_extreme(bench: Bench, run: Run, finding: Finding, witness: Witness) -> Finding:
    assert run.attempt.answers
    op, data = bench.program.op, run.case.data
    got, right = run.attempt.answers[0].item(), run.case.expected[0].values.item()
    winner = int(np.flatnonzero(data == right)[0])
    beats_all = got > right if op.name == "max" else got < right

    def answer(style: Style) -> Run:
        values = contenders(op, data.size, style, winner, np.random.default_rng(0))
        return bench.run(Case.of(op, values))

    if beats_all:
        far = answer("large").attempt.answers
        if far and far[0].item() == got:
            fact = "no element has that value, so it comes from the kernel"
            return _because(finding, "identity", identity_lines(bench.program, witness), fact)
    if not witness.reads[winner]:
        return _unread(finding, witness)
    if answer("plain").findings and answer("opposite").findings:
        return _lost(finding, witness, winner)
    fact = f"it finds the {op.name} at in[{winner}] among other values, but not among these"
    cause = "comparison" if got == op.roots[0].neutral or (data == got).any() else "narrow"
    return _because(finding, cause, witness.lines("stores", "combines"), fact)


def _diagnose_sum(bench: Bench, data: Array, finding: Finding, witness: Witness) -> Finding:
    op = bench.program.op

    def run(values: Array) -> Run:
        return bench.run(Case.of(op, values, sums_are_exact=True))

    def only(start: int, stop: int, values: Array = data) -> Run:
        kept = np.zeros_like(data)
        kept[start:stop] = values[start:stop]
        return run(kept)

    if only(0, 0).findings:
        fact = "it is wrong even when every element is 0"
        return _because(finding, "identity", identity_lines(bench.program, witness), fact)
    right, wrong = 0, data.size  # the first `right` elements sum rightly, the first `wrong` do not
    while wrong - right > 1:
        middle = (right + wrong) // 2
        right, wrong = (right, middle) if only(0, middle).findings else (middle, wrong)

    ones = np.ones_like(data)
    alone = only(right, wrong, ones)
    if alone.findings and alone.attempt.answers:
        times = alone.attempt.answers[0].item() / alone.case.expected[0].values.item()
        if times == 0:
            return _lost(finding, witness, right)
        lines = witness.lines("loads" if witness.reads[right] > 1 else "combines", "stores")
        fact = f"in[{right}] is counted {times:g} times"
        return _because(finding, "repeated", lines, fact, element=right)
    if data.size > op.roots[0].number.largest_whole:
        return finding
    if run(ones).findings:
        fact = f"in[{right}] counts when it is alone, but not together with those before it"
        return _because(finding, "overwritten", witness.lines("stores", "combines"), fact)
    fact = "it adds up ones rightly, so these values overflow or are cut short on the way"
    return _because(finding, "narrow", witness.lines("loads", "combines"), fact)


def _unread(finding: Finding, witness: Witness) -> Finding:
    unread = np.flatnonzero(witness.reads == 0)
    fact = f"no thread reads in[{unread[0]}]"
    if unread.size > 1:
        fact += f", or {unread.size - 1:,} more elements up to in[{unread[-1]}]"
    return _because(finding, "unread", witness.lines("loads"), fact, element=int(unread[0]))


def _lost(finding: Finding, witness: Witness, element: int) -> Finding:
    fact = f"in[{element}] is loaded, but never reaches the result"
    return _because(finding, "lost", witness.lines("combines", "stores"), fact, element=element)


def _because(
    finding: Finding, cause: str, lines: tuple[int, ...], fact: str, **details: Any
) -> Finding:
    why, fix = ADVICE[cause]
    message = f"{finding.message}: {fact}" if finding.message else fact
    details = {"cause": cause, **details}
    return replace(finding, lines=lines, message=message, why=why, fix=fix, details=details)
