"""Linear buildings whose matrices depend linearly on some weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.signals.arrays import FloatArray, IntArray

STIFFNESS, DAMPING, MASS = 0, 1, 2
"""The matrices, numbered by the derivative of displacement that each multiplies."""

INDEX_SPREAD = 1.0
"""An index may be anything: this only keeps it finite where the data say nothing."""
INDEX_RANGE = (-3.0, 0.98)
UNEVEN_SPREAD = 0.1
"""Standard deviation of a storey's index about its group's, as damage is seldom even."""
SLIGHT_COUPLING = 0.003
"""A force in a neighbour below this share of a storey's shear moves no index beyond the noise."""
DAMPING_SPREAD = 1.0
"""Standard deviation of damping over the healthy value. It can double in an earthquake."""
TYPICAL_DAMPING = 0.02
"""Sets the scale of changes in damping where the prior has less."""
MOST_MODES = 12
"""This many modes get their own damping. Higher ones overlap, and share the storeys' dashpots."""

Term = tuple[int, FloatArray, FloatArray]
"""A matrix, and the two (dof,) vectors whose outer product is added to it."""


@dataclass(frozen=True)
class Weight:
    """One unknown: how it changes the matrices, and what is expected of it."""

    terms: Sequence[Term]
    spread: float
    """Its standard deviation about zero before the data are seen."""
    limits: tuple[float, float] = (-np.inf, np.inf)


@dataclass(frozen=True)
class Family:
    """The weights' terms side by side, weight after weight."""

    base: FloatArray
    """(3, dof, dof): K, C and M with all weights at zero."""
    matrix: IntArray
    """(term,)."""
    left: FloatArray
    """(dof, term)."""
    right: FloatArray
    """(dof, term)."""
    owner: IntArray
    """(term,): its weight."""
    spread: FloatArray
    """(weight,)."""
    limits: FloatArray
    """(2, weight)."""

    @classmethod
    def around(cls, prior: Prior, weights: Sequence[Weight]) -> "Family":
        matrix, left, right = zip(*(term for w in weights for term in w.terms), strict=True)
        return cls(
            base=np.array([prior.stiffness, prior.damping, np.diag(prior.mass)]),
            matrix=np.array(matrix),
            left=np.column_stack(left),
            right=np.column_stack(right),
            owner=np.repeat(np.arange(len(weights)), [len(weight.terms) for weight in weights]),
            spread=np.array([weight.spread for weight in weights]),
            limits=np.transpose([weight.limits for weight in weights]),
        )

    def change(self, weights: FloatArray) -> FloatArray:
        """What the weights, (weight,), add to K, C and M: (3, dof, dof)."""
        weighted = self.left * weights[self.owner]
        return np.array([(weighted * (self.matrix == kind)) @ self.right.T for kind in range(3)])


def shear_matrix(matrix: FloatArray) -> FloatArray:
    """B⁻ᵀ times a (dof, ...) array: turns forces on floors into the shear of each storey."""
    return np.cumsum(matrix[::-1], axis=0)[::-1]


def storey_diagonal(matrix: FloatArray) -> FloatArray:
    """(storey,): of K or C, (dof, dof), the shear that a storey's own drift or rate causes."""
    return np.diag(shear_matrix(shear_matrix(matrix).T)).copy()


def storey_changes(prior: Prior, groups: Sequence[Sequence[int]]) -> list[Weight]:
    """The weights of the networks' linear paths, with the groups' losses first."""
    return losses(prior, groups) + uneven_losses(prior, groups) + dashpots(prior, groups)


def losses(prior: Prior, groups: Sequence[Sequence[int]]) -> list[Weight]:
    """For each group, the share of their healthy shear that its storeys have lost."""
    drift, shear = drift_matrix(len(prior.mass)), shear_matrix(prior.stiffness)
    return [
        Weight([(STIFFNESS, -drift[i], shear[i]) for i in group], INDEX_SPREAD, INDEX_RANGE)
        for group in groups
    ]


def uneven_losses(prior: Prior, groups: Sequence[Sequence[int]]) -> list[Weight]:
    """For each storey that shares its group, a loss of its own on top of the group's."""
    alone = [[storey] for group in groups if len(group) > 1 for storey in group]
    return [replace(weight, spread=UNEVEN_SPREAD) for weight in losses(prior, alone)]


def joint_changes(prior: Prior, indices: FloatArray) -> list[Weight]:
    """For each storey of a frame that stands out in `indices`, (storey,), its effect on the rest.

    Softer columns also let the joints turn further, so a force in proportion to their shear
    appears in the storeys around them. Unmodelled, it would be read as those storeys' own change.
    """
    drift, shear = drift_matrix(len(prior.mass)), shear_matrix(prior.stiffness)
    coupling = shear_matrix(shear.T)
    coupling = coupling / np.diag(coupling) - np.eye(len(coupling))
    apart = np.abs(indices - np.median(indices))
    return [
        Weight([(STIFFNESS, -drift.T @ coupling[:, i], shear[i])], apart[i])
        for i in np.flatnonzero(apart * np.abs(coupling).max(axis=0) > SLIGHT_COUPLING)
    ]


def dashpots(prior: Prior, groups: Sequence[Sequence[int]]) -> list[Weight]:
    """For each group, a force in proportion to its storeys' drift rates."""
    drift = drift_matrix(len(prior.mass))
    size = (
        2 * TYPICAL_DAMPING * storey_diagonal(prior.stiffness) / (2 * np.pi * prior.frequencies[0])
    )
    return [
        Weight([(DAMPING, size[i] * drift[i], drift[i]) for i in group], DAMPING_SPREAD)
        for group in groups
    ]


def modal_dampers(prior: Prior) -> list[Weight]:
    """For each of the lower modes, a change in its damping ratio."""
    squared, shapes = linalg.eigh(prior.stiffness, np.diag(prior.mass))
    weights = []
    for circular, shape in zip(np.sqrt(squared[:MOST_MODES]), shapes.T, strict=False):
        ratio = max(shape @ prior.damping @ shape / (2 * circular), TYPICAL_DAMPING)
        load = prior.mass * shape
        weights.append(Weight([(DAMPING, 2 * circular * load, load)], DAMPING_SPREAD * ratio))
    return weights
