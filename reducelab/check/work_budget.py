"""Tell a slow kernel from an endless one, by the simulator's work and never by the clock.

A launch is tried only if the smaller ones foretell that it is affordable. So one that goes far
past the forecast has not merely been slow. A unit of work takes about a microsecond.
"""

import math
from dataclasses import dataclass, field

from reducelab.check.probes import Probe

LEAST_LIMIT = 2_500_000
MARGIN = 2.5
DEAREST_LAUNCH = 1_600_000
WORK_FOR_ESSENTIALS = 3_000_000
WORK_FOR_THE_REST = 700_000


@dataclass
class Pace:
    _work: dict[int, int] = field(default_factory=dict)
    """The most that any launch of each size has cost, smallest first."""

    @property
    def dearest(self) -> int:
        return max(self._work.values(), default=0)

    def record(self, n: int, work: int) -> None:
        self._work[n] = max(work, self._work.get(n, 1))

    def affords(self, probe: Probe, spent: int) -> bool:
        forecast = self._forecast(probe.n)
        budget = WORK_FOR_ESSENTIALS if probe.essential else WORK_FOR_THE_REST
        return not self._work or (forecast <= DEAREST_LAUNCH and spent + forecast <= budget)

    def limit(self, n: int) -> int:
        return max(LEAST_LIMIT, round(MARGIN * self._forecast(n)))

    def _forecast(self, n: int) -> float:
        """A fixed cost, and a part that grows as it has so far: from linearly to quadratically."""
        if not self._work:
            return 0
        fixed = min(self._work.values())
        *earlier, (last, work) = self._work.items()
        power = 1.0
        if smaller := [(size, cost) for size, cost in earlier if 2 * size <= last]:
            size, cost = smaller[-1]
            power = min(2, max(1, math.log(work / cost, last / size)))
        return float(fixed + (work - fixed) * (n / last) ** power)
