"""The CSNNs of a baseline from wind: in wind, with failed sensors, and in the first earthquake."""

import numpy as np
import pytest

from benchmarks import measured
from benchmarks.buildings import Building, Damage, Design, Sensors
from benchmarks.residual import earthquake
from benchmarks.wind_baseline import PEAK, SITE, alerts, correlations, in_wind, shaken
from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.commission import commission
from storeywatch.commissioning.extension import extended
from storeywatch.domain.record import Record, Series, to_si
from storeywatch.events import analyse_event
from storeywatch.prediction.predictors import Status, fit_predictors
from storeywatch.prediction.whole_record import streamed

COLD, WARM = 1 - 1.035**2, 1 - 0.965**2
"""Losses in every storey that shift the frequencies by 3.5%."""


@pytest.fixture(scope="module")
def baseline():
    return commission(SITE.structure(), [SITE.ambient(600, np.random.default_rng(0))])


@pytest.fixture(scope="module")
def wind():
    return SITE.ambient(120, np.random.default_rng(1))


def quake(seed, losses=0.0, peak=PEAK):
    rng = np.random.default_rng(seed)
    return in_wind(earthquake(peak, rng), rng, losses)


def test_every_floor_is_predicted_in_wind(baseline, wind):
    found = correlations(baseline.predictors, wind)
    assert len(found) == 6
    assert found.min() >= 0.85


@pytest.mark.parametrize("fault", ["absent", "stuck", "faded", "wild"])
def test_a_failed_input_does_not_silence_the_others(baseline, wind, fault):
    time, values = wind.channels["x3"].time, wind.channels["x3"].values
    failed = {"stuck": 0 * values + 0.3, "faded": 1e-3 * values, "wild": 1e30 * values}
    channels = {"x3": Series(time, failed[fault])} if fault in failed else {}
    record = Record({**wind.without(["x3"]).channels, **channels})
    others = [predictor for predictor in baseline.predictors if predictor.channel != "x3"]
    found = correlations(others, record)
    assert len(found) == 5
    assert found.min() > 0.8


@pytest.mark.parametrize(("dead", "storeys"), [("x3", [3, 4]), ("x6", [6])])
def test_the_model_stands_in_for_a_failed_sensor_in_drift(baseline, dead, storeys):
    record = quake(2, WARM)
    whole, event = (
        analyse_event(SITE.structure(), baseline, each, 20, 60, id="quake", ongoing=True)
        for each in (record, record.without([dead]))
    )
    assert [row.storey for row in event.drifts_by_storey if not row.measured] == storeys
    assert [name for run in event.drifts for name in run.stand_ins] == [dead] * (dead == "x3")
    ratios = [[row.peak_ratio for row in each.drifts_by_storey] for each in (event, whole)]
    assert ratios[0] == pytest.approx(ratios[1], rel=0.15)


def test_a_stand_in_does_not_replace_a_drift_that_was_measured_over_its_limit(baseline):
    record = quake(2, peak=15).without(["x2"])
    event = analyse_event(SITE.structure(), baseline, record, 20, 60, id="quake", ongoing=True)
    row = event.drifts[1]
    assert (row.storeys, row.exceeded, row.estimated) == ([2, 3], True, False)


@pytest.mark.parametrize("storey", [0, 2, 4])
def test_a_loss_in_the_first_earthquake_alerts(baseline, storey):
    assert alerts(baseline.predictors, quake(3, 0.3 * np.eye(6)[storey]))


@pytest.mark.parametrize("weather", [COLD, 0, WARM])
@pytest.mark.parametrize("peak", [0.1, 2.0])
def test_a_harmless_first_earthquake_does_not(baseline, weather, peak):
    assert not alerts(baseline.predictors, quake(4, weather, peak))


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["three", "pair"])
def test_a_building_that_twists_alerts_for_a_loss_and_not_for_its_twist(pattern):
    """A pair of sensors near the centre does not show the twist, so the model lacks it."""
    building = Building(Design(3, 0.4, eccentricity=(0.08, 0.06)), Sensors((0, 1, 3), pattern))
    predictors = commission(building.structure(), [building.ambient(600, 0)]).predictors
    rng = np.random.default_rng(0)
    assert not any(alerts(predictors, shaken(building, seed, rng)) for seed in range(3))
    assert alerts(predictors, shaken(building, 3, rng, Damage("storey", 2, 0.5)))


@pytest.mark.slow
def test_a_baseline_that_learns_from_an_earthquake_keeps_what_it_knew(baseline, wind):
    assert extended(SITE.structure(), baseline, wind) is None
    new = Baseline.from_bytes(extended(SITE.structure(), baseline, quake(5, WARM)).to_bytes())
    assert new.model.model_dump_json() == baseline.model.model_dump_json()
    assert correlations(new.predictors, wind).min() >= 0.85
    assert Status.EXTRAPOLATING in streamed(baseline.predictors[-1], quake(6)).status
    assert Status.EXTRAPOLATING not in streamed(new.predictors[-1], quake(6)).status
    assert not any(alerts(new.predictors, quake(6, weather)) for weather in (COLD, 0, WARM))
    assert alerts(new.predictors, quake(6, 0.3 * np.eye(6)[1]))
    assert extended(SITE.structure(), new, quake(6)) is None


@pytest.mark.slow
def test_palisaden_is_predicted_with_no_ground_sensor(data):
    """Reads palisaden/part1.csv to part3.csv."""
    structure, parts = measured.palisaden(data)
    first, last = (to_si(structure, part) for part in (parts[0].between(0, 300), parts[2]))
    predictors, _ = fit_predictors(structure, [first], {})
    found = correlations(predictors, last)
    assert len(found) == 6
    assert found.min() > 0.9
