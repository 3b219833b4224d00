"""A few nights like those of `benchmarks.nights`."""

import pytest

from benchmarks.nights.night import NAMES, Night
from benchmarks.nights.stage import staged
from benchmarks.nights.truth import HARMFUL, failure, kind_of

NIGHTS = {
    "only a roof sensor, which clips": Night(1, "roof", 0.8, full_scale=0.5),
    "a loss behind a clock step and a killed predictor": Night(
        2, loss=(2, 0.4), step=(40, -3600, NAMES), kills=(("predict", 88, 118),)
    ),
    "a loss at the top that only the roof's higher modes show": Night(4, "roof", 0.03, (3, 0.42)),
    "moderate shaking whose samples come late": Night(3, peak=0.045, kills=(("api", 86, 120),)),
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with staged(tmp_path_factory.mktemp("nights")) as stage:
        yield stage


@pytest.mark.slow
@pytest.mark.parametrize("night", NIGHTS.values(), ids=NIGHTS)
def test_a_night_pages_only_if_it_did_harm(stage, night):
    outcome = stage.play(night)
    assert failure(night, outcome) is None
    assert bool(outcome.critical) == (kind_of(night, outcome) in HARMFUL)
