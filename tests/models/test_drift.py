import numpy as np
import pytest

from benchmarks.planar.buildings import shear_building
from storeywatch_models.modal.resonances import first_peak, resonances
from storeywatch_models.signals.drift import high_passed
from storeywatch_models.signals.response_spectrum import response_spectrum
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake


def test_the_filter_keeps_sway_in_phase_and_removes_any_trend():
    time = np.arange(6000) / 100
    sway = np.sin(2 * np.pi * 1.3 * time + 1)
    passed = high_passed(sway + 40 * time**2 - 300 * time, 100, 0.3)
    assert np.abs(passed - sway)[500:-500].max() < 5e-3
    assert np.abs(passed - sway).max() < 0.6


def test_the_spectrum_of_a_sine_follows_the_closed_form():
    ground = np.sin(2 * np.pi * np.arange(12_000) / 200)
    stiff, resonant = response_spectrum(ground, 200, np.array([0.02, 1.0]))
    assert stiff == pytest.approx(1.0, rel=0.02)
    assert resonant == pytest.approx(1 / (2 * 0.05), rel=0.002)


def test_the_spectrum_counts_a_peak_that_comes_after_the_ground_stops():
    pulse = np.array([0.0, 100.0, 0.0])  # 1 m/s
    [slow] = response_spectrum(pulse, 100, np.array([4.0]), damping=1e-6)
    assert slow == pytest.approx(2 * np.pi / 4.0, rel=1e-3)


@pytest.mark.parametrize("storeys", [3, 10, 30])
def test_the_lowest_modes_are_found_in_a_record_that_ends_in_motion(storeys):
    rng = np.random.default_rng(storeys)
    building = shear_building([0.0] * storeys)
    ground = synthetic_earthquake(100, 60, 1.0, rng)[:4000]
    roof = simulate(building, 100, ground).acceleration[:, -1]
    found = resonances(*(np.array([ground, roof]) + rng.normal(0, 0.005, (2, 4000))), 100, 2)
    assert found == pytest.approx(building.frequencies[:2], rel=0.01)


@pytest.mark.parametrize("storeys", [1, 2, 3, 8, 30])
def test_a_roof_alone_gives_its_first_mode_or_none(storeys):
    rng, building, found = np.random.default_rng(storeys), shear_building([0.0] * storeys), []
    for _ in range(40):
        ground = np.pad(synthetic_earthquake(50, rng.uniform(15, 50), 1.0, rng), (750, 500))
        roof = simulate(building, 50, ground).acceleration[:, -1]
        found += filter(None, [first_peak(roof, 50, 10 / storeys, 0.8)])
    if 2 <= storeys <= 8:  # whose first mode lies well within an earthquake's band
        assert sum(one == pytest.approx(building.frequencies[0], rel=0.1) for one in found) >= 39
    assert len(found) >= 34
    assert found == pytest.approx([building.frequencies[0]] * len(found), rel=0.15)


@pytest.mark.parametrize("seed", range(5))
def test_a_rigid_building_has_no_modes(seed):
    rng = np.random.default_rng(seed)
    ground = synthetic_earthquake(100, 40, 1.0, rng)
    assert resonances(*(ground + rng.normal(0, 0.01, (2, 4000))), 100, 3) == []
