"""The ways in which a known building may have softened, and the damage indices of each."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, optimize

from storeywatch_models.building.prior import Prior, drift_matrix
from storeywatch_models.modal.family import Family
from storeywatch_models.modal.modes import Foundation, Layout
from storeywatch_models.signals.arrays import FloatArray

Groups = Sequence[Sequence[int]]
"""Runs of springs, numbered from 0, that share an index."""

_LARGE_LOSSES = (0.4, 0.9, 1.6)
"""Log flexibilities tried in each storey: 33%, 59% and 80% lost."""
_SHARED_SPREAD, _GROUP_SPREAD = 2.0, 1.0
"""Of log flexibility before any data: so wide that only what the modes cannot see is held."""
_UNEVENNESS = 0.02
"""Of log flexibility among the springs of a group that has lost nothing."""
_BENDING_SPREAD = 0.05
"""Of log flexibility, between the bending and the shear of a storey that has lost nothing."""
_LEAST_BENDING = 0.25
"""Share of the first mode's strain energy from which a building counts as a wall."""


class Softening:
    """The parameters are each spring's log flexibility; in a wall, what its bending adds to that;
    and the change in the foundation's flexibility and log mass.
    """

    def __init__(
        self, prior: Prior, foundation: Foundation | None, layout: Layout, groups: Groups
    ) -> None:
        self._count = count = len(prior.levels)
        self._mass, self._on_ground = prior.mass, 0 in layout.levels
        self._members = np.repeat(np.eye(len(groups)), [len(group) for group in groups], axis=1)
        drift = drift_matrix(count)
        storeys = drift @ np.linalg.solve(prior.stiffness, drift.T)
        first = linalg.eigh(prior.stiffness, np.diag(prior.mass))[1][:, 0]
        shears = np.cumsum((prior.mass * first)[::-1])[::-1]
        self._hinges = _hinges(storeys, shears)
        self._local = storeys - self._hinges @ self._hinges.T
        # What each storey's two springs weigh in its index: their strain energy, by the shear's.
        self._of_shear = self._local.diagonal()
        self._of_bending = (shears @ self._hinges / shears[: self._hinges.shape[1]]) ** 2

        base = foundation or Foundation(0.0, prior.mass[0])
        size = count + self._hinges.shape[1] + 2
        movable = np.eye(size)[: -1 if self._on_ground else -2]
        self.family = Family(
            prior.levels,
            self._matrices,
            lambda parameters: (
                base.flexibility + storeys[0, 0] * parameters[:, -2],
                base.mass * np.exp(parameters[:, -1]),
            ),
            self._spread,
            np.vstack([loss * movable for loss in _LARGE_LOSSES]),
        )

    def indices(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The loss of each group's springs in series, and its derivative, (group, parameter)."""
        count, bent = self._count, len(self._of_bending)
        bending = np.zeros((count, len(parameters)))
        bending[range(bent), range(count, count + bent)] = self._of_bending * np.exp(
            parameters[:bent] + parameters[count:-2]
        )
        after = self._of_shear * np.exp(parameters[:count]) + bending.sum(axis=1)
        before = self._of_shear + np.pad(self._of_bending, (0, count - bent))
        left = self._members @ before / (self._members @ after)
        slopes = self._members @ (after[:, None] * np.eye(*bending.shape) + bending)
        return 1 - left, slopes * (left / (self._members @ after))[:, None]

    @property
    def coupling(self) -> FloatArray:
        """(group, group): how far one's shear drifts another through the joints, from 0 to 1."""
        between = self._members @ self._local @ self._members.T
        root = np.sqrt(between.diagonal())
        return np.asarray(np.abs(between / np.outer(root, root) - np.eye(len(root))))

    def _matrices(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        factors = np.exp(parameters[:, : self._count] / 2)
        bending = np.exp(parameters[:, self._count : -2] / 2)
        hinges = self._hinges * (factors[:, : bending.shape[1]] * bending)[:, None, :]
        storeys = factors[:, :, None] * self._local * factors[:, None, :]
        mass = np.broadcast_to(self._mass, factors.shape)
        return mass, storeys + hinges @ hinges.transpose(0, 2, 1)

    def _spread(self, parameters: FloatArray) -> FloatArray:
        members, sizes = self._members, self._members.sum(axis=1)
        # A group's loss may all lie in one of its springs.
        means = members @ parameters[: self._count] / sizes
        uneven = (_UNEVENNESS + np.abs(means) * np.sqrt(sizes - 1)) @ members
        within = np.eye(self._count) - members.T / sizes @ members
        return np.asarray(
            linalg.block_diag(
                _SHARED_SPREAD**2 + _GROUP_SPREAD**2 * members.T @ members + within * uneven**2,
                np.diag(_BENDING_SPREAD**2 + parameters[self._count : -2] ** 2),
                # Only a sensor on the ground tells the soil from the first storey.
                np.eye(2) * (0.5**2 if self._on_ground else 1e-10),
            )
        )


def _hinges(storeys: FloatArray, shears: FloatArray) -> FloatArray:
    """H, (spring, hinge), such that H Hᵀ is the part of the flexibility that is a wall's bending.

    A storey that bends tilts all those above it, which is what couples distant storeys. A frame
    has no hinges. `shears` is (spring,), of the first mode.
    """
    count = len(storeys)
    none = np.zeros((count, 0))
    if count < 3:
        return none
    tilts = (np.tri(count) - np.eye(count) / 2)[:, :-2]
    rows, columns = np.triu_indices(count, 2)
    hinges = tilts * np.sqrt(optimize.nnls(tilts[rows] * tilts[columns], storeys[rows, columns])[0])
    # Leave every storey some flexibility of its own.
    hinges /= np.sqrt(max(linalg.eigvalsh(hinges @ hinges.T, storeys)[-1] / 0.99, 1.0))
    share = np.sum((shears @ hinges) ** 2) / (shears @ storeys @ shears)
    return hinges if share >= _LEAST_BENDING else none
