import pytest

from storeywatch.assessment.rollups import Rollup
from tests.alerts.findings import assessment


def test_a_rollup_keeps_the_mean_the_extremes_and_what_could_not_be_told():
    rollup = Rollup(start=0, end=3600)
    for losses in ([0.0], None, [0.3], [0.0]):
        rollup = rollup.including(assessment(30, losses))
    [index] = rollup.indices
    assert (index.index, index.least, index.greatest) == pytest.approx((0.1, 0.0, 0.3))
    assert (index.damaged, rollup.assessed, rollup.cannot_tell) == (True, 3, 1)
