"""One direction of the building model, as a planar model."""

import numpy as np
from scipy import linalg

from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.prior import Prior, modal_damping


def condense(expectation: Expectation, direction: int) -> Prior:
    """With the floors held against twist, and the measured modes' damping."""
    building = expectation.dynamics.building
    mass, stiffness = building.mass[1:], building.sway_stiffness(direction)
    stiffness = (stiffness + stiffness.T) / 2
    frequencies = np.sqrt(linalg.eigvalsh(stiffness, np.diag(mass))) / (2 * np.pi)
    along = zip(expectation.modes, expectation.directions, strict=True)
    modes = [mode for mode, own in along if own == direction] or expectation.modes
    ratios = np.interp(frequencies, [m.frequency for m in modes], [m.damping for m in modes])
    levels = tuple(range(1, len(mass) + 1))
    return Prior(levels, mass, stiffness, modal_damping(mass, stiffness, ratios))
