"""Look for one element that a long row's sum leaves out.

Rounding could explain so small an error, so it is only a suspicion. But if a lost element is the
cause, the error grows as fewer and fewer elements around it are given all the weight.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from reducelab.check.formula_probes import PLAIN_SHOWS, first_rounded_sum, row_length, with_rows
from reducelab.check.launcher import Launcher
from reducelab.check.probes import Probe, Promise
from reducelab.harness.case import Attempt

PARTS = 4
GROWTH = 1.4
SUSPICIOUS = 0.2
"""The least error to follow up, as a share of one element's part in the row."""


def lost_terms(
    launcher: Launcher, promise: Promise, tried: Sequence[Probe], affords: Callable[[int], bool]
) -> list[Probe]:
    """A probe that shows the fault beyond any rounding, if one is found."""
    program = launcher.program
    if (reduction := first_rounded_sum(program)) is None or not tried:
        return []
    shape = max((each.shape for each in tried), key=lambda s: row_length(program, reduction, s))
    length = row_length(program, reduction, shape)
    shape = shape if promise.shapes else with_rows(program, shape, 1)
    whole = Probe(shape, values="spikes", reduction=reduction, essential=True)
    heavy, least = range(length), SUSPICIOUS / length
    while length > PLAIN_SHOWS and len(heavy) > 1:
        errors, step = {}, -(-len(heavy) // PARTS)
        for part in (heavy[k : k + step] for k in range(0, len(heavy), step)):
            probe = replace(whole, heavy=part)
            if not affords(probe.n) or not (case := probe.case(program)):
                return []
            done = launcher.attempt(case)
            if done.findings:
                return [probe]
            errors[part] = _relative_error(done)
        heavy = max(errors, key=errors.__getitem__)
        if errors[heavy] < least:
            break
        least = errors[heavy] * GROWTH
    return []


def _relative_error(done: Attempt) -> float:
    """The largest, as a share of its result's root mean square."""
    errors = [0.0]
    for got, right in zip(done.answers or (), done.case.expected, strict=False):
        values = right.values.astype(float)
        if usual := np.sqrt(np.mean(values**2)):
            errors.append(float(np.abs(got.ravel().astype(float) - values).max() / usual))
    return max(errors)
