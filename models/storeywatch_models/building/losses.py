"""The share of its stiffness that a run of storeys has lost, from two states of the model.

Both states carry the first mode's load. By virtual work, the extra flexibility divides exactly
among the springs that changed. A run's loss compares its springs' part of that with their strain
energy when healthy. In a shear building this is the loss of the storeys' springs in series; in a
wall, a storey that only turns with the hinge below it has lost nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from storeywatch_models.building.model import BEAM, Building
from storeywatch_models.signals.arrays import FloatArray


@dataclass(frozen=True)
class Run:
    """Storeys that share an index."""

    direction: int
    storeys: tuple[int, ...]
    """From 1, ascending."""


def runs_between(direction: int, sensed: set[int], storeys: int) -> list[Run]:
    """The runs of storeys between the `sensed` levels, and the run above the highest."""
    edges = sorted({0, storeys, *sensed})
    return [Run(direction, tuple(range(a + 1, b + 1))) for a, b in pairwise(edges)]


@dataclass(frozen=True)
class Softening:
    """Measures each run's softening, −ln(1 − index), against a healthy building."""

    healthy: Building
    runs: Sequence[Run]

    @cached_property
    def _loads(self) -> dict[int, FloatArray]:
        root = np.sqrt(self.healthy.mass[1:])
        return {
            d: root * np.linalg.eigh(self.healthy.sway_stiffness(d) / np.outer(root, root))[1][:, 0]
            for d in self.healthy.geometry.directions
        }

    def _strains(self, building: Building) -> FloatArray:
        """(spring,), under the loads."""
        sways = {d: np.linalg.solve(building.sway_stiffness(d), f) for d, f in self._loads.items()}
        lines = zip(building.strains, building.geometry.lines[:, 0], strict=True)
        return np.concatenate([strains[:, 1:] @ sways[direction] for strains, direction in lines])

    @cached_property
    def _healthy_strains(self) -> FloatArray:
        return self._strains(self.healthy)

    @cached_property
    def _members(self) -> FloatArray:
        """(run, spring): a storey has its column, and half of the beams at either end."""
        geometry = self.healthy.geometry
        members = np.zeros((len(self.runs), *self.healthy.springs.shape))
        for member, run in zip(members, self.runs, strict=True):
            own = np.isin(np.arange(geometry.storeys + 1), run.storeys).astype(float)
            beams = (own + np.append(own[1:], own[-1])) / 2
            beams[0] = 0.0
            member[geometry.lines[:, 0] == run.direction] = own
            member[geometry.lines[:, 0] == run.direction, BEAM] = beams
        return members.reshape(len(self.runs), -1)

    def of(self, building: Building) -> tuple[FloatArray, FloatArray]:
        """The softening, (run,), and its gradient, (run, change)."""
        before, after = self.healthy.springs.ravel(), building.springs.ravel()
        old, new = self._healthy_strains, self._strains(building)
        energy = self._members @ (before * old**2)
        grown = np.maximum(energy + self._members @ ((before - after) * old * new), 0.01 * energy)
        weights = self._members * after * new**2
        gradient = np.zeros((len(self.runs), building.places.size))
        gradient[:, : len(after)] = -weights / weights.sum(axis=1, keepdims=True)
        return np.log(grown / energy), gradient


def as_index(softening: float) -> float:
    """The share of stiffness lost."""
    return float(-np.expm1(-max(softening, -20.0)))


def as_softening(index: float) -> float:
    return float(-np.log1p(-min(index, 1 - 1e-9)))
