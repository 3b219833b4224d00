"""The share of its stiffness that a run of storeys has lost, from two states of the model.

Both states carry the first mode's load. By virtual work, the extra flexibility divides exactly
among the springs that changed. A storey's loss compares its springs' part of that with their strain
energy when healthy, so a storey that only turns with a hinge below it has lost nothing. The storeys
of a run act in series.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from storeywatch_models.building.model import BEAM, BENDING, CHORD, Building
from storeywatch_models.signals.arrays import FloatArray

FRAME = 0.15
"""The beams' EI/L against the columns' at which a frame begins to bend as a wall (Blume 1968)."""
WALLS = 0.15
"""Share of the strain energy that is in bending. Frames have less, and walls beside them more."""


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

    @cached_property
    def stiffness(self) -> FloatArray:
        """(run,), N/m: the healthy mean shear over the drift, under the first mode's load."""
        shears = {d: _from_the_top(load) for d, load in self._loads.items()}
        drifts = {
            d: np.diff(np.linalg.solve(self.healthy.sway_stiffness(d), load), prepend=0.0)
            for d, load in self._loads.items()
        }
        places = [(run.direction, np.subtract(run.storeys, 1)) for run in self.runs]
        return np.abs([shears[d][own].mean() / drifts[d][own].sum() for d, own in places])

    def _strains(self, building: Building) -> FloatArray:
        """(spring,), under the loads."""
        sways = np.zeros((building.line_map.shape[1], len(building.mass), 1))
        for own, (direction, load) in zip(sways, self._loads.items(), strict=False):
            own[1:, 0] = np.linalg.solve(building.sway_stiffness(direction), load)
        return np.ravel(building.strains @ building.line_motion(sways))

    @cached_property
    def _healthy_strains(self) -> FloatArray:
        return self._strains(self.healthy)

    @cached_property
    def shares(self) -> dict[int, FloatArray]:
        """(kind,): how each direction's healthy strain energy, above the soil, divides."""
        springs, directions = self.healthy.springs, self.healthy.geometry.lines[:, 0]
        energies = (springs * self._healthy_strains.reshape(springs.shape) ** 2)[:, :, 1:]
        sums = {d: energies[directions == d].sum(axis=(0, 2)) for d in self._loads}
        return {direction: own / own.sum() for direction, own in sums.items()}

    @cached_property
    def _members(self) -> FloatArray:
        """(run, spring): how much each counts, over the square of its storey's shear.

        A storey has its columns and walls. In a frame it also has half of the beams at either end;
        with walls, those restrain many storeys, and count only for a run that is long enough.
        A frame's drift also holds the tilt that the chords below give it.
        """
        healthy, geometry = self.healthy, self.healthy.geometry
        members = np.zeros((len(self.runs), *healthy.springs.shape))
        for member, run in zip(members, self.runs, strict=True):
            lines = geometry.lines[:, 0] == run.direction
            framed = frameness(self.shares[run.direction][BENDING] / len(run.storeys))
            shears = _from_the_top(self._loads[run.direction])
            own = np.append(0.0, shears**-2) * np.isin(np.arange(len(shears) + 1), run.storeys)
            beams = (own + np.append(own[1:], own[-1])) / 2 * framed
            beams[0] = 0.0
            member[lines] = own
            member[lines, BEAM] = beams
            if geometry.chords:
                moments = shears * geometry.heights
                tilted = _from_the_top(own[1:] * moments) / _from_the_top(moments)
                member[lines, CHORD, 1:] = tilted * framed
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


def _from_the_top(values: FloatArray) -> FloatArray:
    """Each storey's value, summed with those above."""
    return np.cumsum(values[::-1])[::-1]


def frameness(bending: float) -> float:
    """From 1 for a frame to 0 with walls, by the share of strain energy that is in bending."""
    return float(1 / (1 + (bending / WALLS) ** 4))


def as_index(softening: float) -> float:
    """The share of stiffness lost."""
    return float(-np.expm1(-max(softening, -20.0)))


def as_softening(index: float) -> float:
    return float(-np.log1p(-min(index, 1 - 1e-9)))
