"""One direction of the building model, as the linear model that the networks are built on."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from storeywatch_models.building.expectation import Expectation
from storeywatch_models.building.model import Building
from storeywatch_models.building.prior import Prior, modal_damping
from storeywatch_models.building.updating import Updated
from storeywatch_models.signals.arrays import FloatArray

_MOST_ERRORS = 30
"""Ways in which the prior may be wrong that are kept with it, the largest first."""
_UNSEEN_ERROR = 0.005
"""Of each index in an earthquake, from what the modes leave unknown of the damping."""


def condense(updated: Updated, direction: int) -> Prior:
    """With the floors held against twist, and the measured modes' damping."""
    expectation = updated.expectation
    building = expectation.dynamics.building
    mass, stiffness = building.mass[1:], building.sway_stiffness(direction)
    stiffness = (stiffness + stiffness.T) / 2
    frequencies = np.sqrt(linalg.eigvalsh(stiffness, np.diag(mass))) / (2 * np.pi)
    damping = modal_damping(mass, stiffness, _damping_at(frequencies, expectation, direction))
    levels = tuple(range(1, len(mass) + 1))
    prior = Prior(levels, mass, stiffness, damping, _UNSEEN_ERROR**2 * np.eye(len(mass)))
    return replace(prior, errors=_errors(prior, updated, building, direction))


def _damping_at(frequencies: FloatArray, expectation: Expectation, direction: int) -> FloatArray:
    own = [
        m for m, d in zip(expectation.modes, expectation.directions, strict=True) if d == direction
    ]
    modes = own or expectation.modes
    return np.interp(frequencies, [m.frequency for m in modes], [m.damping for m in modes])


def _errors(prior: Prior, updated: Updated, building: Building, direction: int) -> FloatArray:
    """`Prior.errors`: what the modes leave open, such as the masses and the floors unseen."""
    posterior = updated.posterior
    variances, axes = np.linalg.eigh(posterior.covariance)
    steps = (posterior.free.effects @ (axes * np.sqrt(variances.clip(0)))).T
    # Each spring's stiffness matrix is the outer product of its strains.
    lines = building.geometry.lines[:, 0] == direction
    strains = (building.strains * np.sqrt(building.springs).reshape(len(lines), -1, 1))[lines]
    strains = strains[:, :, 1:].reshape(-1, len(prior.mass))
    springs = steps[:, building.places.springs[lines].ravel()]
    masses = steps[:, building.places.mass[1:]]
    # Scaling masses and stiffnesses alike changes no motion.
    scale = (masses @ prior.mass / prior.mass.sum())[:, None]
    stiffness = (strains.T * (springs - scale)[:, None, :]) @ strains
    errors = np.concatenate([stiffness, ((masses - scale) * prior.mass)[:, None]], axis=1)

    squared, shapes = linalg.eigh(prior.stiffness, np.diag(prior.mass))
    shapes = shapes[:, : 3 * len(building.sensors.levels)]
    softly = shapes / np.sqrt(squared[: shapes.shape[1]])
    modal = np.hstack([softly.T @ errors[:, :-1] @ softly, shapes.T * errors[:, -1:] @ shapes])
    largest = np.linalg.svd(modal.reshape(len(errors), -1), full_matrices=False)[0]
    return np.tensordot(largest[:, :_MOST_ERRORS].T, errors, 1)
