"""Every floor's motion from a few sensors: a smoother on the building model.

The model is driven by the ground, and by an unknown inelastic deformation of each of its springs,
which stands for whatever a storey does that a linear one would not. Given their variances, the
Kalman smoother of a whole record is one small linear solve at each frequency. The variances, the
stiffnesses and the damping are those that make the record likeliest. A storey that slips sends a
wave up and down the building, so the sensors show where it was.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.pnode.observer_fit import Fit, first_fit, smoothed
from storeywatch_models.pnode.observer_lines import Lines, spectral_lines
from storeywatch_models.signals.arrays import ComplexArray, FloatArray
from storeywatch_models.signals.vibration import Vibration

ROUNDS = 14
"""Of the fit."""
_TRIAL_ROUNDS = 3
"""After which the likeliest of several models goes on alone."""
FITTED, GUESSED = 0.1, 0.4
"""Standard deviations of the logarithm of a building's stiffness in an earthquake, about that of a
model that was fitted to its healthy modes, and of one that has only their first frequency."""
_AT_ONCE = 500
"""Spectral lines, to bound the memory."""
COVERAGE = 1.96
"""Standard deviations, for 95%."""


@dataclass(frozen=True)
class LineMotion:
    """Along one vertical line of the plan. Arrays are (storey, time)."""

    drift: FloatArray
    """m."""
    elastic: FloatArray
    """m: the drift under the same forces, had no storey softened or slipped by itself."""


@dataclass(frozen=True)
class Slips:
    """The storeys' inelastic drifts in one direction, on a scale of their own."""

    covariance: FloatArray
    """(storey, storey)."""
    low: FloatArray
    high: FloatArray
    """(storey,): the 95% interval of its diagonal."""
    placed: FloatArray
    """(storey,): standard errors by which its own springs' inelastic variance lies above zero."""
    wander: float
    """The RMS of the share of stiffness that all storeys lost and regained as they shook."""


@dataclass(frozen=True)
class Observed:
    """Motion is against the ground. Inelastic motion slower than a third of the first mode is left
    out, as integration's error hides it."""

    fit: Fit
    lines: Lines
    """All of the record's, where the fit has some."""

    @cached_property
    def _modal(self) -> ComplexArray:
        """(3, line, mode): the displacement, and the forces of the slips and of the wander."""
        parts, count = [], len(self.lines.radians)
        for rows in np.array_split(np.arange(count), -(-count // _AT_ONCE)):
            fit = replace(self.fit, lines=self.lines.select(rows))
            wander = smoothed(fit.by_force, fit.scores) * fit.wandering
            parts.append([fit.modal, smoothed(fit.slip_with_channels, fit.scores), wander])
        return np.concatenate(parts, axis=1)

    @cached_property
    def _held(self) -> ComplexArray:
        """(line, mode): the force in the springs, less what they lose by slipping."""
        natural = 2 * np.pi * self.fit.dynamics.frequencies
        return np.asarray(self._modal[0] * natural**2 - self._modal[1])

    @cached_property
    def _forces(self) -> FloatArray:
        """(degree of freedom of a floor, level, mode), for a unit of modal force."""
        return np.asarray(self.fit.dynamics.vectors * self.fit.dynamics.inertia[..., None])

    @cached_property
    def _elastic(self) -> FloatArray:
        """Likewise, the displacement of a building with only the changes that storeys share."""
        unknowns = self.fit.unknowns.copy()
        unknowns[: self.fit.shares[:, 0].size] = 0.0
        shared = replace(self.fit, unknowns=unknowns).dynamics
        flexibility = shared.vectors / (2 * np.pi * shared.frequencies) ** 2
        return np.asarray(
            flexibility @ np.tensordot(shared.vectors, self._forces, ((0, 1), (0, 1)))
        )

    def floors(self) -> tuple[FloatArray, FloatArray]:
        """Displacement, m, and velocity, m/s: (degree of freedom of a floor, level, time)."""
        vectors, modal = self.fit.dynamics.vectors, self._modal[0]
        speed = 1j * self.lines.radians[:, None] * modal
        return vectors @ self.lines.history(modal), vectors @ self.lines.history(speed)

    def along(self, direction: int, arm: float) -> LineMotion:
        """On the line that moves by `arm`, m, for each radian of twist."""
        geometry = self.fit.dynamics.building.geometry
        [row] = geometry.floor_map(np.eye(2)[[direction]], np.array([arm]))
        drifts, elastic = (
            np.diff(np.tensordot(row, shapes, 1), axis=0).T
            for shapes in (self.fit.dynamics.vectors, self._elastic)
        )
        history = self.lines.history
        return LineMotion(history(self._modal[0] @ drifts), history(self._held @ elastic))

    def shears(self, direction: int) -> FloatArray:
        """(storey, time), in N for the model's masses."""
        forces = self._forces[self.fit.dynamics.building.geometry.directions.index(direction)]
        return self.lines.history(
            (self._held - self._modal[2]) @ np.cumsum(forces[:0:-1], 0)[::-1].T
        )

    @cached_property
    def _uncertainty(self) -> FloatArray:
        """(spring, spring): the covariance of the fit's shares, flattened.

        Before the evidence, any spring may have the inelastic deformation of them all.
        """
        fit = self.fit
        active = fit.shares > 0
        whole = np.sum(fit.shares * fit.sizes, axis=2, keepdims=True)
        alone = np.divide(whole, fit.sizes, out=np.zeros(active.shape), where=active)
        spreads = np.minimum(alone, fit.shares.sum(axis=(1, 2), keepdims=True))[active]
        scaled = np.eye(len(spreads)) + fit.information * np.outer(spreads, spreads)
        covariance = np.zeros((active.size, active.size))
        covariance[np.ix_(active.ravel(), active.ravel())] = np.linalg.inv(scaled) * np.outer(
            spreads, spreads
        )
        return covariance

    def slips(self, direction: int) -> Slips:
        fit, dynamics = self.fit, self.fit.dynamics
        at = dynamics.building.geometry.directions.index(direction)
        flexibility = (
            np.diff(dynamics.vectors[at], axis=0) / (2 * np.pi * dynamics.frequencies) ** 2
        )
        shares = fit.shares[at]
        patterns = flexibility @ fit.sources[0, at].reshape(shares.size, -1).T
        patterns *= np.sqrt(fit.sizes[at]).ravel()
        own = slice(at * shares.size, (at + 1) * shares.size)
        uncertainty, variances = self._uncertainty[own, own], patterns**2 @ shares.ravel()

        def errors(sums: FloatArray) -> FloatArray:
            return np.asarray(np.sqrt(np.sum(sums @ uncertainty * sums, axis=1)))

        margin = COVERAGE * errors(patterns**2)
        return Slips(
            covariance=patterns * shares.ravel() @ patterns.T,
            low=np.maximum(variances - margin, 0),
            high=variances + margin,
            placed=shares.sum(axis=0) / errors(np.tile(np.eye(shares.shape[1]), 3)),
            wander=fit.wander**0.5,
        )


def observe(
    models: Sequence[Dynamics],
    vibration: Vibration,
    *,
    spread: float = FITTED,
    lowest: float = np.inf,
    rounds: int = ROUNDS,
) -> Observed:
    """By the likeliest of `models`, whose sensors are the channels of `vibration`.

    They have a fixed base if the ground has a sensor. `lowest` is how far the first mode may have
    fallen, in Hz. With no `rounds`, the model is taken as it is.
    """
    lines = spectral_lines(models[0], vibration, lowest)
    fits = [first_fit(model, lines.thinned(), spread) for model in models]
    for done in range(rounds):
        if done == _TRIAL_ROUNDS:
            fits = [min(fits, key=lambda fit: fit.cost)]
        fits = [fit.with_stiffness().with_variances() for fit in fits]
    return Observed(min(fits, key=lambda fit: fit.cost), lines)
