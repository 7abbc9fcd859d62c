"""The project's targets for an H100, as ratios of kernel times within one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from reducelab.bench.cub import Cub
from reducelab.bench.jobs import SUM, WORKLOADS, Job
from reducelab.bench.measure import Measurement
from reducelab.bench.ours import Ours

LARGE_SUM = 2**28


@dataclass(frozen=True)
class Target:
    name: str
    goal: float
    ratio: float | None
    """A peer's time over ours. None if the run lacks a measurement that it needs."""

    def met_on(self, card_name: str) -> bool | None:
        """None unless it was measured, on the card that the targets are set for."""
        return None if self.ratio is None or "H100" not in card_name else self.ratio >= self.goal


def speedups(results: Sequence[Measurement], time: str = "time_us") -> dict[Job, float]:
    """For each job, the fastest right peer's time over ours."""
    ours: dict[Job, float] = {}
    best: dict[Job, float] = {}
    for each in results:
        if value := getattr(each, time):
            side = ours if each.library == Ours.name else best
            side[each.job] = min(value, side.get(each.job, value))
    return {job: best[job] / ours[job] for job in ours if job in best}


def targets(results: Sequence[Measurement]) -> list[Target]:
    usual = speedups([each for each in results if not each.form])
    best = speedups(results)
    tried = {each.job for each in results if each.form and each.time_us}
    over_cub = speedups([each for each in results if each.library in (Ours.name, Cub.name)])
    sums = [ratio for job, ratio in over_cub.items() if job.workload == SUM and job.n >= LARGE_SUM]
    return [
        Target("f32 sum from 2^28 up, over CUB: lowest", 1.0, min(sums, default=None)),
        Target("weak cases, over usual calls: geometric mean", 2.0, _weak_mean(usual)),
        Target(
            "weak cases, over best forms: geometric mean", 1.0, _weak_mean(best) if tried else None
        ),
        Target("all that ran, over usual calls: lowest", 0.9, min(usual.values(), default=None)),
    ]


def _weak_mean(ratios: dict[Job, float]) -> float | None:
    """Each weak case counts once, at its full size."""
    cases: dict[str, list[float]] = {}
    for workload in WORKLOADS:
        if workload.weakness:
            ratio = ratios.get(Job.of(workload, workload.largest))
            if ratio is None:
                return None
            cases.setdefault(workload.weakness, []).append(ratio)
    return geometric_mean(map(geometric_mean, cases.values()))
