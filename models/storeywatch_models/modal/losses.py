"""Damage indices from modes: the storey networks' linear paths, fitted without the ODE."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from storeywatch_models.arrays import FloatArray
from storeywatch_models.modal.family import Family, Observer
from storeywatch_models.modal.fitting import Fit, fit_pairs
from storeywatch_models.modal.modes import Foundation, Layout, Mode, Reference
from storeywatch_models.modal.pairing import pair_and_fit
from storeywatch_models.prior import Prior, drift_matrix

Groups = Sequence[Sequence[int]]
"""Runs of springs, numbered from 0, that share an index."""

_SHIFTS = (-1.2, 0.5)
"""Logarithms of the factor on all frequencies: from 91% lost, to 2.7 times as stiff as designed."""
_LARGE_LOSSES = (0.4, 0.9, 1.6)
"""Log flexibilities tried in each storey: 33%, 59% and 80% lost."""
_SHARED_SPREAD, _GROUP_SPREAD = 2.0, 1.0
"""Of log flexibility before any data: so wide that only what the modes cannot see is held."""
_UNEVENNESS = 0.02
"""Of log flexibility among the springs of a group that has lost nothing."""
_SIZE_ERROR = 0.01
"""Share of an index. Damage also changes damping, and never softens a storey quite evenly."""
_LEAKAGE = 0.08
"""Share of a local loss that may land in the wrong group, as unsensed floors are guessed."""


@dataclass(frozen=True)
class ModalFit:
    indices: FloatArray
    """(group,): the share of stiffness lost, by the group's springs in series."""
    covariance: FloatArray
    """(group, group), from noise, the reference's error and model error."""
    modes: dict[int, Mode]
    """The measured modes, by their place among the prior's."""
    frequencies: FloatArray
    """(dof,), Hz, of the fitted building."""
    model_error: float
    """Of a frequency, relative."""


def fit_modes(
    prior: Prior, reference: Reference, layout: Layout, found: Sequence[Mode], groups: Groups
) -> ModalFit | None:
    """The losses that turn the healthy modes into those `found`; None if none can be paired."""
    observer = Observer(_softened(prior, reference.foundation, layout, groups), layout, reference)
    fit = pair_and_fit(observer, found, _SHIFTS)
    return fit and _indices(observer, fit, groups)


def reference_error(
    prior: Prior, reference: Reference, layout: Layout, groups: Groups
) -> FloatArray:
    """The covariance, (group, group), that the reference's own noise leaves in the indices."""
    observer = Observer(_softened(prior, reference.foundation, layout, groups), layout, reference)
    pairs = {row: reference.modes[number] for row, number in enumerate(observer.numbers)}
    # Against itself, the reference's noise is counted twice.
    return _indices(observer, fit_pairs(observer, pairs, observer.origin), groups).covariance / 2


def _membership(groups: Groups) -> FloatArray:
    """(group, spring): 1 where the spring is in the group."""
    return np.repeat(np.eye(len(groups)), [len(group) for group in groups], axis=1)


def _softened(
    prior: Prior, foundation: Foundation | None, layout: Layout, groups: Groups
) -> Family:
    """The prior with each spring's share of the flexibility multiplied by exp(parameter).

    Two more parameters change the foundation's flexibility and mass.
    """
    count = len(prior.levels)
    drift = drift_matrix(count)
    storeys = drift @ np.linalg.solve(prior.stiffness, drift.T)
    base = foundation or Foundation(0.0, prior.mass[0])
    members = _membership(groups)
    sizes = members.sum(axis=1)
    within = np.eye(count) - members.T / sizes @ members

    def matrices(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        factors = np.exp(parameters[:, :count] / 2)
        mass = np.broadcast_to(prior.mass, factors.shape)
        return mass, factors[:, :, None] * storeys * factors[:, None, :]

    def spread(parameters: FloatArray) -> FloatArray:
        # A group's loss may all lie in one of its springs.
        uneven = _UNEVENNESS + np.abs(members @ parameters[:count]) / sizes * np.sqrt(sizes - 1)
        covariance = np.zeros((count + 2, count + 2))
        covariance[:count, :count] = _SHARED_SPREAD**2 + _GROUP_SPREAD**2 * members.T @ members
        covariance[:count, :count] += within * (uneven**2 @ members)
        # Only a sensor on the ground tells the soil from the first storey.
        covariance[count:, count:] = np.eye(2) * (0.5**2 if 0 in layout.levels else 1e-10)
        return covariance

    moves = np.vstack(
        [loss * np.eye(count + (0 in layout.levels), count + 2) for loss in _LARGE_LOSSES]
    )
    return Family(
        prior.levels,
        matrices,
        lambda parameters: (
            base.flexibility + storeys[0, 0] * parameters[:, -2],
            base.mass * np.exp(parameters[:, -1]),
        ),
        spread,
        moves,
    )


def _indices(observer: Observer, fit: Fit, groups: Groups) -> ModalFit:
    family, members = observer.family, _membership(groups)
    both = family.matrices(np.array([observer.origin, fit.parameters]))[1]
    before, after = both.diagonal(axis1=1, axis2=2)
    left = members @ before / (members @ after)
    slopes = members * after * (left / (members @ after))[:, None]
    covariance = slopes @ fit.covariance[: family.springs, : family.springs] @ slopes.T
    covariance += np.diag((_SIZE_ERROR * (1 - left)) ** 2)
    if len(groups) < family.springs:
        covariance += (_LEAKAGE * np.ptp(left)) ** 2 * np.eye(len(groups))
    return ModalFit(
        indices=1 - left,
        covariance=covariance,
        modes={observer.numbers[row]: mode for row, mode in sorted(fit.pairs.items())},
        frequencies=np.exp(family.modes(fit.parameters[None])[0][0, :-1]),
        model_error=fit.model_error,
    )
