"""Frames that were commissioned in the wind, with no masses given, in their first earthquake."""

import numpy as np

from benchmarks.planar.drawn import Building
from benchmarks.planar.sites import damaged_in
from storeywatch.assessment.assess import assess
from storeywatch.assessment.baseline import Baseline
from storeywatch.assessment.healthy import HealthyState
from storeywatch.commissioning.learning import learn_direction


def commissioned(seed):
    rng = np.random.default_rng(seed)
    building = Building.drawn(rng)
    structure = building.structure()
    healthy = learn_direction(structure, [building.record(rng, 1200)], "x")
    return building, Baseline(structure=structure, healthy=HealthyState(directions={"x": healthy}))


def shaken(building, baseline, data, seed, storey=None):
    rng = np.random.default_rng(seed)
    record = building.record(rng, 120, building.quake(data, rng), storey)
    return assess(baseline.structure, baseline, record.between(50, 110))


def test_what_the_wind_left_unknown_is_not_called_damage(data):
    building, baseline = commissioned(138)
    found = shaken(building, baseline, data, 0)
    assert found.method == "measured_input"
    assert damaged_in(found) == []
    assert all(abs(one.index) < one.high - one.low for one in found.indices)


def test_with_no_ground_sensor_the_earthquakes_own_peaks_are_not_called_damage(data):
    building, baseline = commissioned(33)
    assert 0 not in building.levels
    for seed in range(8):
        assert damaged_in(shaken(building, baseline, data, seed)) == []
    assert damaged_in(shaken(building, baseline, data, 0, storey=5)) == [[5]]
