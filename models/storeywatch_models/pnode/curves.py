"""What is read from a storey's network beside its index: its curve and its damping."""

from dataclasses import dataclass

import numpy as np

from storeywatch_models.building.losses import Run
from storeywatch_models.pnode.refit import Refit
from storeywatch_models.signals.arrays import FloatArray

_STRAIGHT, _BENT = np.linspace(-1, 1, 5), np.linspace(-1, 1, 21)
"""A curve's drifts, over the greatest."""


@dataclass(frozen=True)
class Curve:
    """Shear against drift, at rest, over the drifts that the window saw. Arrays are (point,)."""

    drift: FloatArray
    """m, summed over the storeys of a run."""
    force: FloatArray
    """N."""
    healthy_force: FloatArray

    @property
    def sag(self) -> float:
        """The share by which the secant to its softer end is less steep than the steepest."""
        moved = self.drift != 0
        secants = self.force[moved] / self.drift[moved]
        return float(1 - secants[[0, -1]].min() / secants.max()) if moved.any() else 0.0


def curve_of(fit: Refit, part: int) -> Curve:
    """Of one of `Causes.parts`. The storeys of a run deform as in the window."""
    assert fit.peaks is not None
    healthy, run = fit.healthy, fit.healthy.causes.parts[part]
    storeys = [Run(run.direction, (storey,)) for storey in run.storeys]
    peaks = fit.peaks[[healthy.rows.index(storey) for storey in storeys]]
    layers = [
        (fit.layers[s], peak) for s, peak in zip(storeys, peaks, strict=True) if s in fit.layers
    ]
    shares = _BENT if layers else _STRAIGHT
    drift = shares * peaks.sum()
    before = healthy.causes.softening.stiffness[part] * drift
    gained = sum(layer.force(shares * peak) for layer, peak in layers) / len(storeys)
    return Curve(drift, before * np.exp(-fit.diagnosis.softening[part]) + gained, before)


def cubic_of(fit: Refit, run: Run) -> float | None:
    """N/m³; None if its networks are linear."""
    storeys = [Run(run.direction, (storey,)) for storey in run.storeys]
    return sum(fit.layers[storey].cubic for storey in storeys if storey in fit.layers) or None


def damping_changes(fit: Refit) -> FloatArray:
    """(part,): the energy that it absorbs beyond a healthy one, as a share of that.

    Each mode counts by the square of the part's rate of drift in it.
    """
    prior, state = fit.healthy.prior, fit.state
    rows, places = np.array(fit.evidence.fitted_pairs).T
    old, new = [prior.modes[row] for row in rows], [fit.modes[at] for at in places]
    rates = np.array([mode.amplitude * mode.frequency / np.abs(mode.shape).max() for mode in new])
    vectors = state.dynamics.vectors[:, :, state.numbers[rows]] * state.scales[rows] * rates
    directions = state.dynamics.building.geometry.directions
    ends = [
        (directions.index(p.direction), p.storeys[0] - 1, p.storeys[-1])
        for p in fit.healthy.causes.parts
    ]
    along, foot, head = np.array(ends).T
    weights = (vectors[along, head] - vectors[along, foot]) ** 2
    before, now = (weights @ [m.damping * m.frequency for m in modes] for modes in (old, new))
    return np.asarray(np.divide(now - before, before, out=np.zeros(len(now)), where=before > 0))
