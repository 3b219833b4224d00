import numpy as np
import pytest

from storeywatch_models.building.prior import Prior
from storeywatch_models.modal.excitation import ground_share
from storeywatch_models.modal.forced import forced_modes
from storeywatch_models.modal.modes import assurance
from storeywatch_models.modal.subspace import ambient_modes
from storeywatch_models.signals.vibration import Vibration
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE, MASS, STIFFNESS = 100.0, 2.5e5, 4e8


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def shear(count):
    return Prior.shear(np.full(count, MASS), np.full(count, STIFFNESS), 0.02)


def in_wind(prior, seconds, rng):
    """Accelerations, (time, floor)."""
    forces = 250 * rng.standard_normal((round(seconds * RATE), len(prior.mass)))
    return simulate(prior, RATE, 0 * forces[:, 0], forces).acceleration


def sensed(table, rng, lowest=1):
    count = table.shape[1]
    noisy = table + 0.1 * table.std(axis=0) * rng.standard_normal(table.shape)
    axes, levels = np.tile([1.0, 0.0], (count, 1)), lowest + np.arange(count)
    return Vibration(RATE, noisy.T, levels, axes, np.full(count, 2), np.zeros(count, bool))


def test_the_stated_errors_of_the_frequencies_are_their_scatter(rng):
    prior, scores = shear(3), []
    for _ in range(20):
        modes = ambient_modes([sensed(in_wind(prior, 100, rng), rng)], 1.0, 15.0)
        for truth in prior.frequencies:
            mode = min(modes, key=lambda mode: abs(mode.frequency - truth))
            scores.append(np.log(mode.frequency / truth) / mode.error)
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.3


@pytest.mark.parametrize("channels", [1, 6])
def test_noise_has_no_modes(channels, rng):
    for count in (1000, 6000, 30_000):
        assert not ambient_modes([sensed(rng.standard_normal((count, channels)), rng)], 0.3, 40.0)


def test_a_machines_tone_is_no_mode_and_moves_none(rng):
    prior = shear(3)
    floors = in_wind(prior, 300, rng)
    tone = np.sin(2 * np.pi * 1.1 * prior.frequencies[1] * np.arange(len(floors)) / RATE)
    modes = ambient_modes([sensed(floors + np.outer(tone, floors.std(axis=0)), rng)], 1.0, 15.0)
    assert [mode.frequency for mode in modes] == pytest.approx(prior.frequencies, rel=0.01)


def test_an_earthquake_gives_the_buildings_modes_and_not_the_grounds_peaks(rng):
    prior, quake = shear(3), synthetic_earthquake(RATE, 40, 1.0, rng)
    table = np.column_stack([quake, simulate(prior, RATE, quake).acceleration])
    modes = forced_modes(sensed(table, rng, lowest=0), 1.0, 10.0)
    assert [mode.frequency for mode in modes] == pytest.approx(prior.frequencies[:2], rel=0.005)
    assert [mode.damping for mode in modes] == pytest.approx([0.02, 0.02], rel=0.2)
    assert assurance(modes[0].shape[1:], np.linalg.eigh(prior.stiffness)[1][:, 0]) > 0.999


def test_the_grounds_share_tells_an_earthquake_from_wind(rng):
    quake = synthetic_earthquake(RATE, 30, 1.0, rng)
    for floors, least, most in (
        (simulate(shear(6), RATE, quake).acceleration, 0.9, 1.0),
        (in_wind(shear(6), 30, rng), 0.0, 0.25),
    ):
        assert least <= ground_share(sensed(floors, rng).samples[-1], quake[None]) <= most
