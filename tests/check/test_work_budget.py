import pytest

from reducelab.check.probes import MILESTONES
from reducelab.check.work_budget import Forecast, WorkBudget


@pytest.mark.parametrize("fixed", [300, 400_000])
@pytest.mark.parametrize("linear", [0, 1, 12, 350, 5_000])
@pytest.mark.parametrize("quadratic", [0, 0.001, 0.05, 3])
def test_no_finite_kernel_meets_its_limit_and_no_limit_is_long(fixed, linear, quadratic):
    forecast, spent = Forecast(WorkBudget()), 0
    for n in (1, 2, 3, 33, 129, 323, *MILESTONES):
        if forecast.affords(n, spent, essential=True):
            work = round(fixed + linear * n + quadratic * n * n)
            assert work < forecast.limit(n) <= 7_000_000 - spent
            forecast.record(n, work)
            spent += work
    assert spent
