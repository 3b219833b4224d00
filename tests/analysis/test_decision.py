import numpy as np
import pytest
from storeywatch.assessment.damage.decision import decide

from storeywatch.domain.structure import Monitor


def decided(indices, error=0.003, **monitor):
    covariance = error**2 * np.eye(len(indices))
    common, damaged = decide(np.array(indices, dtype=float), covariance, Monitor(**monitor))
    return common, (np.flatnonzero(damaged) + 1).tolist()


@pytest.mark.parametrize(
    ("indices", "common", "damaged"),
    [
        ([0.07] * 4, 0.07, []),
        ([-0.07] * 4, -0.07, []),
        ([-0.3] * 4, -0.1, []),
        ([0.12] * 4, 0.1, [1, 2, 3, 4]),
        ([0.78, 0.76, 0.83], 0.1, [1, 2, 3]),
        ([0.3, 0.3, 0], 0, [1, 2]),
        ([0.08, 0], 0, [1]),
        ([0.04, 0, 0], 0, []),
        ([0.07, 0.163, 0.07], 0.07, [2]),
        ([-0.07, 0.037, -0.07], -0.07, [2]),
        ([0.09], 0.09, []),
        ([0.13], 0.1, [1]),
    ],
)
def test_a_storey_is_judged_against_what_all_share(indices, common, damaged):
    assert decided(indices) == (pytest.approx(common, abs=1e-6), damaged)


@pytest.mark.parametrize("indices", [[-0.2, 0], [0, -0.2, 0], [0, 0, -0.09, 0, 0, 0]])
def test_a_stiffened_storey_accuses_no_other(indices):
    assert decided(indices)[1] == []


def test_a_loss_must_stand_out_of_its_error():
    assert decided([0.08, 0, 0], error=0.03)[1] == []
    assert decided([0.3, 0, 0], error=0.03)[1] == [1]


def test_the_threshold_and_the_band_are_the_structures():
    assert decided([0.04, 0, 0], threshold=0.03)[1] == [1]
    assert decided([0.07] * 3, environmental_band=0.02) == (0.02, [1, 2, 3])
    assert decided([0.15] * 3, environmental_band=0.2)[1] == []
