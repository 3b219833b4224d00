import numpy as np
import pytest
from storeywatch_models.modal.frames import Sketch
from storeywatch_models.modal.losses import fit_modes
from storeywatch_models.modal.updating import prior_from_modes

from storeywatch_models.building.prior import Prior, modal_damping
from storeywatch_models.modal.excitation import ground_share
from storeywatch_models.modal.subspace import identify_modes, layout_of, survey_modes
from storeywatch_models.signals.motion import Motion
from storeywatch_models.simulation.linear import simulate, synthetic_earthquake

RATE, MASS, STIFFNESS = 100.0, 2.5e5, 4e8


@pytest.fixture
def rng():
    return np.random.default_rng(3)


def shear(count, losses=0.0):
    return Prior.shear(np.full(count, MASS), STIFFNESS * (np.ones(count) - losses), 0.02)


def building(stiffness):
    mass = np.full(len(stiffness), MASS)
    return Prior((), mass, stiffness, modal_damping(mass, stiffness, 0.02), 0 * stiffness)


def in_wind(prior, seconds, rng):
    """Accelerations, (time, dof)."""
    forces = 250 * rng.standard_normal((round(seconds * RATE), len(prior.mass)))
    return simulate(prior, RATE, 0 * forces[:, 0], forces).acceleration


def sensed(floors, rng, ground=None):
    count = floors.shape[1]
    noisy = floors + 0.1 * floors.std(axis=0) * rng.standard_normal(floors.shape)
    levels = np.arange(1, count + 1)
    return Motion(RATE, ground, noisy, levels, np.full(count, 2), np.zeros(count, bool))


def learnt(motion):
    count = len(motion.levels)
    sketch = Sketch(np.full(count, 3.0), np.full(count, MASS), True, None)
    return prior_from_modes(sketch, layout_of(motion), survey_modes([motion]))


def losses_in(motion, prior, reference):
    found = identify_modes([motion], *prior.frequencies[[0, -1]])
    groups = [[spring] for spring in range(len(prior.mass))]
    return fit_modes(prior, reference, layout_of(motion), found, groups).indices


def test_the_stated_errors_of_the_frequencies_are_their_scatter(rng):
    prior, scores = shear(3), []
    for _ in range(20):
        modes = identify_modes([sensed(in_wind(prior, 100, rng), rng)], *prior.frequencies[[0, -1]])
        for truth in prior.frequencies:
            mode = min(modes, key=lambda mode: abs(mode.frequency - truth))
            scores.append(np.log(mode.frequency / truth) / np.sqrt(mode.covariance[0, 0]))
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.3


@pytest.mark.parametrize("channels", [1, 6])
def test_noise_has_no_modes(channels, rng):
    for count in (1000, 6000, 30_000):
        assert not survey_modes([sensed(rng.standard_normal((count, channels)), rng)])


def test_the_grounds_share_tells_an_earthquake_from_wind(rng):
    quake = synthetic_earthquake(RATE, 30, 1.0, rng)
    shaken = simulate(shear(6), RATE, quake).acceleration
    assert ground_share(sensed(shaken, rng, quake)) > 0.9
    assert ground_share(sensed(in_wind(shear(6), 30, rng), rng, quake)) < 0.25


def test_soft_soil_is_told_from_the_first_storey(rng):
    def on_soil(soil):
        chain = Prior.shear(np.full(5, MASS), STIFFNESS * np.array([soil, 1, 1, 1, 1]), 0.02)
        response = in_wind(chain, 400, rng)
        return sensed(response[:, 1:], rng, response[:, 0])

    prior, reference = learnt(on_soil(4.0))
    assert prior.frequencies == pytest.approx(shear(4).frequencies, rel=0.01)
    assert reference.foundation.flexibility == pytest.approx(1 / (4 * STIFFNESS), rel=0.1)
    assert np.abs(losses_in(on_soil(3.0), prior, reference)).max() < 0.02


def test_torsion_at_one_edge_is_never_taken_for_softened_sway(rng):
    def at_the_edge(loss, twist):
        coupling = np.array([[1, 0.05], [0.05, 0.8**2]])
        response = in_wind(building(np.kron(coupling, shear(4, loss).stiffness)), 400, rng)
        return sensed(response[:, :4] + twist * response[:, 4:], rng)

    prior, reference = learnt(at_the_edge(0.0, 0.4))
    assert reference.others
    assert np.abs(losses_in(at_the_edge(0.0, 2.0), prior, reference)).max() < 0.03
    assert losses_in(at_the_edge(0.36, 0.4), prior, reference) == pytest.approx(
        [0.36] * 4, abs=0.03
    )


def test_a_wall_that_cracks_at_its_base_is_found(rng):
    def wall(cracked):
        floors, slices = 3.0 * np.arange(1, 7), np.arange(0.05, 18, 0.1)
        moments = np.maximum(floors[:, None] - slices, 0)
        rigidity = 1e11 * np.where(slices < 3, 1 - cracked, 1)
        flexibility = 0.1 * moments / rigidity @ moments.T + np.minimum.outer(floors, floors) / 8e9
        return building(np.linalg.inv(flexibility))

    prior, reference = learnt(sensed(in_wind(wall(0), 600, rng), rng))
    assert prior.frequencies == pytest.approx(wall(0).frequencies, rel=0.01)
    indices = losses_in(sensed(in_wind(wall(0.4), 400, rng), rng), prior, reference)
    assert indices[0] == pytest.approx(0.36, abs=0.05)
    assert np.abs(indices[1:]).max() < 0.1
