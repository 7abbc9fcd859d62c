"""Fits the timing model to published times, and judges it on cards that the fit has not seen."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from reducelab.devices.card import Card
from reducelab.devices.model.estimate import Constants, estimate
from reducelab.devices.model.published import PublishedTime

EXPECTED = Constants(
    issue_cycles=1.3, barrier_slots=3, dependent_cycles=4, memory_latency_us=0.45, sharpness=3
)
"""What the hardware suggests. The fit starts here, and is pulled gently back."""
PULL = 0.15


@dataclass(frozen=True)
class Prediction:
    published: PublishedTime
    card: Card
    """At the clock that the published time is taken to have had."""
    modelled_us: float

    @property
    def error(self) -> float:
        """As a share of the published time. Positive means that the model is slower."""
        return self.modelled_us / self.published.time_us - 1


@dataclass(frozen=True)
class Sample:
    """A published time, beside our stage's first pass at that size. Later passes add under 1%."""

    published: PublishedTime
    card: Card
    blocks: int
    block: int
    shared: int
    counters: dict[str, float]

    def predict(self, constants: Constants | None = None) -> Prediction:
        time = estimate(self.card, self.blocks, self.block, self.shared, self.counters, constants)
        return Prediction(self.published, self.card, time.time_us)


def fit(samples: Sequence[Sample], without: str | None = None) -> Constants:
    """The constants that best explain the published times, less those of the card named."""
    chosen = [sample for sample in samples if sample.card.name != without]
    start = np.log(astuple(EXPECTED))

    def misses(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
        constants = Constants(*np.exp(logarithms))
        errors = np.log1p([sample.predict(constants).error for sample in chosen])
        return np.concatenate([errors, PULL * (logarithms - start)])

    best = least_squares(misses, start).x
    return Constants(*(round(float(value), 3) for value in np.exp(best)))


def held_out(samples: Sequence[Sample]) -> list[Prediction]:
    """Every published row against the model, fitted without that row's card."""
    constants = {name: fit(samples, name) for name in {sample.card.name for sample in samples}}
    return [sample.predict(constants[sample.card.name]) for sample in samples]


def mean_errors(predictions: Sequence[Prediction]) -> dict[str, float]:
    """Each card's mean absolute error."""
    return {
        name: fmean(abs(each.error) for each in predictions if each.card.name == name)
        for name in dict.fromkeys(each.card.name for each in predictions)
    }
