"""Frames that were commissioned in the wind, with no masses given, in their first earthquake."""

import numpy as np

from benchmarks.commissioning import commission_without_csnn
from benchmarks.planar.frames import Frame
from benchmarks.planar.sites import damaged_in
from storeywatch.assessment.assess import assess

WITH_GROUND_SENSOR = Frame(
    mass=1e5 * np.array([3.39, 3.33, 3.08, 3.13, 2.7, 2.62, 3.14, 2.87, 2.79, 2.73, 2.86]),
    columns=np.array([0.911, 0.915, 1.037, 0.991, 0.977, 0.841, 0.958, 0.704, 0.796, 0.654, 0.832]),
    beams=10000.0,
    first=1.374,
    damping=0.0485,
    levels=(0, 2, 4, 6, 8, 10, 11),
    rate=100,
    noise=2e-05,
    gains=np.array([1.006, 1.013, 0.989, 0.999, 1.011, 1.007, 1.0]),
)
WITHOUT_GROUND_SENSOR = Frame(
    mass=1e5 * np.array([2.78, 3.08, 2.87, 3.23, 3.04, 2.73, 3.01, 2.77]),
    columns=np.array([0.884, 0.875, 0.715, 0.817, 0.736, 0.507, 0.515, 0.421]),
    beams=2.0,
    first=1.326,
    damping=0.0129,
    levels=(1, 2, 3, 4, 5, 6, 7, 8),
    rate=200,
    noise=0.0005,
    gains=np.array([0.991, 1.01, 1.001, 0.986, 1.0, 1.019, 0.985, 1.008]),
)


def commissioned(building):
    record = building.record(np.random.default_rng(0), 1200)
    return building, commission_without_csnn(building.structure(), [record])


def shaken(building, baseline, data, seed, storey=None):
    rng = np.random.default_rng(seed)
    record = building.record(rng, 120, building.quake(data, rng), storey)
    return assess(baseline.structure, baseline, record.between(50, 110))


def test_what_the_wind_left_unknown_is_not_called_damage(data):
    building, baseline = commissioned(WITH_GROUND_SENSOR)
    found = shaken(building, baseline, data, 0)
    assert found.method == "measured_input"
    assert damaged_in(found) == []
    assert all(abs(one.index) < one.high - one.low for one in found.indices)


def test_with_no_ground_sensor_the_earthquakes_own_peaks_are_not_called_damage(data):
    building, baseline = commissioned(WITHOUT_GROUND_SENSOR)
    for seed in range(8):
        assert damaged_in(shaken(building, baseline, data, seed)) == []
    assert damaged_in(shaken(building, baseline, data, 0, storey=5)) == [[5]]
