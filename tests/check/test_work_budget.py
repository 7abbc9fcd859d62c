import pytest

from reducelab.check.probes import MILESTONES, Probe
from reducelab.check.work_budget import Pace


@pytest.mark.parametrize("fixed", [300, 400_000])
@pytest.mark.parametrize("linear", [0, 1, 12, 350, 5_000])
@pytest.mark.parametrize("quadratic", [0, 0.001, 0.05, 3])
def test_no_finite_kernel_meets_its_limit_and_no_limit_is_long(fixed, linear, quadratic):
    pace, spent = Pace(), 0
    for n in (1, 2, 3, 33, 129, 323, *MILESTONES):
        if pace.affords(Probe((n,), essential=True), spent):
            work = round(fixed + linear * n + quadratic * n * n)
            assert work < pace.limit(n) <= 7_000_000 - spent
            pace.record(n, work)
            spent += work
    assert spent
