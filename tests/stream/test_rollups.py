import pytest

from storeywatch.assessment.rollups import Rollup
from tests.alerts.findings import assessment, sparse


def test_a_rollup_keeps_the_mean_the_extremes_and_what_could_not_be_told():
    rollup = Rollup(start=0, end=3600)
    for losses in ([0.0], None, [0.3], [0.0]):
        rollup = rollup.including(assessment(30, losses))
    [index] = rollup.indices
    assert (index.index, index.least, index.greatest) == pytest.approx((0.1, 0.0, 0.3))
    assert (index.damaged, rollup.assessed, rollup.cannot_tell) == (True, 3, 1)


def test_a_rollup_keeps_each_storey_beside_its_run():
    rollup, sound = Rollup(start=0, end=3600), (0.0, 0.3, "partly_checked")
    for second in (sound, (0.3, 0.35, "changed")):
        rollup = rollup.including(sparse(30, [sound, second, sound], sound))
    rows = [(row.storey, row.index, row.greatest, row.damaged) for row in rollup.by_storey]
    assert rows == [(1, 0, 0, False), (2, 0.15, 0.3, True), (3, 0, 0, False)]
    assert [run.storeys for run in rollup.indices] == [[1, 2, 3]]
