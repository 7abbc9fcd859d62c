"""Check a kernel, then count one large launch of it and read the counters."""

import math
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from reducelab.check.checker import Progress, check
from reducelab.check.merging import causes, merge
from reducelab.check.verdict import Verdict
from reducelab.devices.card import Card
from reducelab.devices.model.estimate import Estimate
from reducelab.devices.simulated import SimulatedDevice
from reducelab.explain.advice import Advice
from reducelab.explain.patterns import Patterns
from reducelab.explain.profile import Profile
from reducelab.explain.rules import advise
from reducelab.harness.case import attempt, case_for
from reducelab.harness.catalog import find_stage
from reducelab.harness.host_memory import require_memory
from reducelab.harness.kernels import Target
from reducelab.harness.program import require_whole
from reducelab.harness.settings import DEFAULT_N, Settings
from reducelab.harness.shape import shape_for
from reducelab.harness.sizes import LARGEST_SIZE

MOST_WORK = 1_500_000


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    card: Card
    profile: Profile | None = None
    """Of the first pass. None if a fault stopped it."""
    estimate: Estimate | None = None
    advice: tuple[Advice, ...] = ()
    """The first is the next thing to try."""

    def to_dict(self) -> dict[str, Any]:
        advice = [
            asdict(each) | {"lines": list(each.lines), "stage_name": find_stage(each.stage).name}
            for each in self.advice
        ]
        document = self.verdict.to_dict() | {"next": advice[0] if advice else None}
        document["advice"] = advice
        if self.profile and self.estimate:
            profile = self.profile
            document |= {
                "n": profile.n,
                "grid": profile.blocks,
                "counters": profile.totals,
                "lines": [{"line": line, **counts} for line, counts in profile.lines.items()],
                "device": {"kind": "sim", "name": self.card.name},
                "timing": "modelled",
                "cache": "cold",
                "time_us": self.estimate.time_us,
                "limits_us": self.estimate.limits_us,
            }
        return document


def explain(
    target: Target, settings: Settings, card: Card, progress: Progress | None = None
) -> Explanation:
    if settings.n is not None:
        require_whole("n", settings.n, 1, LARGEST_SIZE)
    verdict = check(target, settings, progress=progress)
    program = verdict.program
    if program is None or any(each.kind in ("hang", "unsupported") for each in verdict.findings):
        return Explanation(verdict, card)

    given = settings.shape or (settings.n or _affordable_size(verdict),)
    shape = shape_for(program, given, exactly=bool(settings.n or settings.shape))
    require_memory(math.prod(shape), program.op.dtype.itemsize)
    patterns = Patterns()
    device = SimulatedDevice(card, observers=[patterns])
    counting = partial(progress, f"counting {program.file.title}") if progress else None
    case = case_for(program, shape)
    done, n = attempt(program, case, device, counting, finish_on_host=True), case.n
    verdict = replace(
        verdict,
        findings=tuple(merge(verdict.findings, causes(done.findings))),
        launches=verdict.launches + 1,
        largest_n=max(n, verdict.largest_n),
    )
    launch, outcome = done.launches[0], done.outcomes[0]
    if not outcome.finished:
        return Explanation(verdict, card)
    blocks, block = math.prod(launch.grid), math.prod(launch.block)
    profile = Profile(n, blocks, block, outcome.counters, outcome.lines, patterns)
    estimate = device.estimate(launch, outcome)
    return Explanation(verdict, card, profile, estimate, tuple(advise(profile)))


def _affordable_size(verdict: Verdict) -> int:
    """The usual 4M, unless the kernel is slow to simulate or `check` could not go far."""
    has_rows = verdict.program and len(verdict.program.signature.axes) > 1
    growth = MOST_WORK / max(verdict.work, 1) if verdict.complete or has_rows else 1
    return min(DEFAULT_N, 1 << max(0, int(verdict.largest_n * growth).bit_length() - 1))
