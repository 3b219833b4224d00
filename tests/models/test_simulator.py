import numpy as np
from scipy import signal

from benchmarks.planar.buildings import shear_building
from storeywatch_models.simulation.linear import simulate


def test_the_simulator_agrees_with_scipy_and_can_resume():
    building = shear_building([0.3, 0, 0])
    ground = np.random.default_rng(0).standard_normal(400)
    restoring = -np.hstack([building.stiffness, building.damping]) / building.mass[:, None]
    system = np.vstack([np.eye(3, 6, k=3), restoring])
    drive = np.repeat([[0.0], [-1.0]], 3, axis=0)
    _, expected, _ = signal.lsim(
        (system, drive, restoring, np.zeros((3, 1))), ground, np.arange(400) / 100
    )
    first = simulate(building, 100, ground[:201])
    second = simulate(building, 100, ground[200:], state=first.final_state)
    both = np.vstack([first.acceleration[:-1], second.acceleration])
    np.testing.assert_allclose(both, expected, atol=1e-9)


def test_the_papers_model_has_its_published_frequency():
    assert round(shear_building([0, 0, 0]).frequencies[-1], 3) == 12.935
