"""The healthy modes of one direction, and how well damage alone would explain other ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from storeywatch_models.signals.arrays import FloatArray, IntArray

MOST_MODES = 8
FREEDOM = 5.0
"""Of the Student's t that scores a peak: one odd peak must not outvote the rest."""
UNMATCHED = 0.45
"""A peak whose shape is further than this share from every mode's is torsion, or no mode."""


@dataclass(frozen=True)
class Trust:
    """How closely a healthy building keeps to a set of modes."""

    shape: float
    """Share of a shape's largest entry."""
    frequency: float
    """Share of a frequency, beyond the change that all modes have in common."""
    stiffness: float
    """The scale of a storey's change in log stiffness."""
    weather: float
    """The scale of the change in log stiffness that all storeys share."""
    gain: float
    """The smallest factor that counts as a wrong gain."""
    apart: int = 1
    """The fewest storeys between two channels that count as swapped."""

    @property
    def is_guess(self) -> bool:
        return self.weather > 1


LEARNT = Trust(shape=0.015, frequency=0.01, stiffness=0.05, weather=0.08, gain=1.1)
DESIGNED = Trust(shape=0.02, frequency=0.015, stiffness=0.05, weather=0.1, gain=1.13)
GUESSED = Trust(shape=0.07, frequency=0.15, stiffness=0.3, weather=10.0, gain=1.7)


@dataclass(frozen=True)
class Peaks:
    """Measured resonances, as real shapes."""

    frequencies: FloatArray
    """(peak,), Hz."""
    widths: FloatArray
    """(peak,): the error of a log frequency."""
    shapes: FloatArray
    """(peak, channel)."""
    scatter: FloatArray
    """(peak, channel, channel): each shape's covariance."""

    def corrected(self, order: IntArray, factors: FloatArray) -> "Peaks":
        """With channel i replaced by channel `order[i]` times `factors[i]`."""
        scatter = self.scatter[:, order][:, :, order] * np.outer(factors, factors)
        return Peaks(self.frequencies, self.widths, self.shapes[:, order] * factors, scatter)


@dataclass(frozen=True)
class Modes:
    """A shear building says how damage changes modes; the offsets make them the measured ones."""

    mass: FloatArray
    """(storey,), on any scale."""
    stiffness: FloatArray
    """(storey,), on the scale of `mass`."""
    levels: IntArray
    """(channel,)."""
    shape_offsets: FloatArray
    """(mode, channel), for shapes whose largest entry over the floors is about 1."""
    frequency_offsets: FloatArray
    """(mode,), of log frequency."""
    known: FloatArray
    """(mode,): 1 for a mode that `trust` holds for, more for one that is only inferred."""
    trust: Trust

    @cached_property
    def healthy(self) -> tuple[FloatArray, FloatArray]:
        return self.changed(np.zeros(len(self.mass)))[:2]

    @cached_property
    def _norms(self) -> FloatArray:
        return np.asarray(np.abs(self._solve(self.stiffness)[1]).max(axis=0))

    def changed(self, change: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """After a change of each storey's log stiffness: log frequencies (mode,), shapes (mode,
        channel), and their derivatives (mode, storey) and (mode, channel, storey)."""
        count = len(self.known)
        stiffness = self.stiffness * np.exp(change)
        squared, shapes = self._solve(stiffness)
        strain = np.diff(shapes, axis=0, prepend=0.0) * np.sqrt(stiffness)[:, None]
        apart = squared[:count, None] - squared
        apart[np.abs(apart) < 1e-9 * squared] = np.inf
        sensed = np.vstack([np.zeros(len(squared)), shapes])[self.levels]
        # Fox and Kapoor's expansion of a shape's derivative in the other modes.
        turning = (sensed / apart[:, None, :]) @ strain.T * strain.T[:count, None, :]
        norms = self._norms[:count, None]
        return (
            np.log(np.sqrt(squared[:count]) / (2 * np.pi)) + self.frequency_offsets,
            sensed.T[:count] / norms + self.shape_offsets,
            strain.T[:count] ** 2 / (2 * squared[:count, None]),
            turning / norms[:, :, None],
        )

    def _solve(self, stiffness: FloatArray) -> tuple[FloatArray, FloatArray]:
        root = np.sqrt(self.mass)
        diagonal = (stiffness + np.append(stiffness[1:], 0)) / self.mass
        squared, shapes = linalg.eigh_tridiagonal(
            diagonal, -stiffness[1:] / (root[1:] * root[:-1]), check_finite=False
        )
        shapes = shapes / root[:, None] * np.where(shapes[-1] < 0, -1, 1)
        return np.maximum(squared, 1e-12 * squared[-1]), shapes


@dataclass(frozen=True)
class Explanation:
    """Peaks explained as the modes of a building that may have changed."""

    cost: float
    """Minus twice the log of the likelihood and of the prior for the change."""
    change: FloatArray
    """(storey,), of log stiffness."""
    peaks: IntArray
    """The peaks that are modes..."""
    modes: IntArray
    """...and which modes they are."""
    shapes: FloatArray
    """(match, channel): the model's shapes, scaled to the peaks'."""
    misfits: FloatArray
    """(match,): mean square of a shape's errors, over what `Trust` allows."""


def starts(modes: Modes, peaks: Peaks, first: float) -> list[float]:
    """Common changes of log stiffness to search from: none, or whatever makes the peak at `first`
    Hz the first mode, or the second since a short span may not show the first."""
    shifts = [2 * float(np.log(first) - healthy) for healthy in modes.healthy[0][:2]]
    found = [] if modes.trust.is_guess else [0.0]
    for shift in shifts:
        if all(abs(shift - other) > 0.15 for other in found):
            found.append(shift)
    return found


def explain(modes: Modes, peaks: Peaks, shift: float, own: FloatArray | None = None) -> Explanation:
    """Matches peaks to modes and fits the storeys' stiffness, by turns, from a common `shift`
    and each storey's `own` change, of log stiffness.
    """
    trust, storeys = modes.trust, len(modes.mass)
    count = peaks.shapes.shape[1]
    floor = (trust.shape * np.abs(peaks.shapes).max(axis=1))[:, None, None] ** 2 * np.eye(count)
    whiten = np.linalg.inv(np.linalg.cholesky(peaks.scatter + floor))
    measured = (whiten @ peaks.shapes[:, :, None])[:, :, 0]
    strength = (measured**2).sum(axis=1)
    unmatched = _cost(np.minimum(UNMATCHED**2 * strength, 200 * FREEDOM), count)
    spread = np.hypot(peaks.widths[:, None], trust.frequency * modes.known**2)
    own, best = np.zeros(storeys) if own is None else own, None
    for slack in (0.15, 0.08, 0.02, 0.0, 0.0, 0.0):
        frequencies, shapes, rising, turning = modes.changed(own + shift)
        model = np.swapaxes(whiten @ shapes.T, 1, 2)  # (peak, mode, channel)
        scale = (model @ measured[:, :, None])[:, :, 0] / ((model**2).sum(axis=2) + 1e-300)
        error = (measured[:, None] - scale[:, :, None] * model) / modes.known[:, None]
        squared = (error**2).sum(axis=2)
        off = np.log(peaks.frequencies)[:, None] - frequencies
        vague = 2 * np.log(modes.known)
        costs = _cost(squared + (off / spread) ** 2, count) + vague
        loose = _cost(squared, count) + (off / np.hypot(spread, slack + 0.02)) ** 2

        peak, mode = _match(costs, unmatched)
        total = unmatched.sum() + (costs[peak, mode] - unmatched[peak]).sum()
        total += _prior(own, shift, trust)[0]
        gained = best.cost - total if best else np.inf
        if gained > 0:
            misfits = squared[peak, mode] / count
            fitted = scale[peak, mode, None] * shapes[mode]
            best = Explanation(float(total), own + shift, peak, mode, fitted, misfits)
        if gained < 0.5 and not slack:
            break

        if slack:
            peak, mode = _match(loose + vague, unmatched * (1 + 2 * slack))
        if not len(peak):
            break
        along = model[peak, mode] / np.linalg.norm(model[peak, mode], axis=1, keepdims=True)
        slopes = (
            whiten[peak] @ turning[mode] * (scale[peak, mode] / modes.known[mode])[:, None, None]
        )
        slopes -= along[:, :, None] * (along[:, None, :] @ slopes)
        slopes = np.concatenate(
            [slopes, (rising[mode] / spread[peak, mode, None])[:, None]], axis=1
        )
        errors = np.column_stack([error[peak, mode], (off / spread)[peak, mode]])
        weight = np.sqrt((FREEDOM + count) / (FREEDOM + (errors**2).sum(axis=1)))
        own, shift = _step(
            (slopes * weight[:, None, None]).reshape(-1, storeys),
            (errors * weight[:, None]).ravel(),
            own,
            shift,
            _prior(np.hypot(own, 2 * slack) * np.where(own > slack, 1, -1), shift, trust)[1],
        )
    assert best is not None
    return best


def one_storey_damaged(modes: Modes, peaks: Peaks, first: float) -> Explanation:
    """Searches from the likeliest heavy losses, which a search from health may not reach."""
    storeys = len(modes.mass)
    trials = []
    for storey in np.unique(np.linspace(0, storeys - 1, min(storeys, 12)).astype(int)):
        for left in (0.55, 0.22):
            own = np.log(left) * (np.arange(storeys) == storey)
            frequencies, shapes = modes.changed(own)[:2]
            shift = 2 * float(np.log(first) - frequencies[0])
            dots = (peaks.shapes @ shapes.T)[:, None, :]
            norms = (peaks.shapes**2).sum(axis=1, keepdims=True)
            score = glance(dots, norms, shapes, frequencies + shift / 2, peaks, modes.trust)
            trials.append((float(score[0]), shift, own))
    trials.sort(key=lambda trial: trial[0])
    return min((explain(modes, peaks, *trial[1:]) for trial in trials[:3]), key=lambda e: e.cost)


def glance(
    dots: FloatArray,
    norms: FloatArray,
    shapes: FloatArray,
    frequencies: FloatArray,
    peaks: Peaks,
    trust: Trust,
) -> FloatArray:
    """A quick score, (version,), for versions of the peaks' shapes; lower is more like the modes.

    `dots` is (peak, version, mode), their products with `shapes`; `norms` is (peak, version),
    their squares. `frequencies` are the modes' logs.
    """
    unlike = 1 - dots**2 / (norms[:, :, None] * (shapes**2).sum(axis=1) + 1e-300)
    off = (np.log(peaks.frequencies)[:, None] - frequencies) / (0.15 + trust.frequency)
    nearest = (unlike.clip(0) + 0.01 * off[:, None, :] ** 4).min(axis=2).clip(max=0.4)
    return np.asarray(np.log(nearest + 2 * trust.shape**2).sum(axis=0))


def _cost(squared: FloatArray, count: int) -> FloatArray:
    return np.asarray((FREEDOM + count) * np.log1p(squared / FREEDOM))


def _match(costs: FloatArray, unmatched: FloatArray) -> tuple[IntArray, IntArray]:
    """At most one peak for a mode, where that costs less than leaving the peak out."""
    saving = np.minimum(costs - unmatched[:, None], 0)
    peak, mode = optimize.linear_sum_assignment(saving)
    kept = saving[peak, mode] < 0
    return peak[kept], mode[kept]


def _prior(own: FloatArray, shift: float, trust: Trust) -> tuple[float, FloatArray]:
    """Cauchy's, as damage is rare but may be large; its cost, and the weights that linearise it.

    A storey that stiffens on its own is less likely than one that softens.
    """
    values = np.append(own, shift)
    scales = np.append(np.full(len(own), trust.stiffness), trust.weather)
    heavy = np.append(np.where((own > 0) & (not trust.is_guess), 4.0, 1.5), 2.0)
    return float(heavy @ np.log1p((values / scales) ** 2)), heavy / (scales**2 + values**2)


def _step(
    slopes: FloatArray, errors: FloatArray, own: FloatArray, shift: float, weights: FloatArray
) -> tuple[FloatArray, float]:
    """One Gauss-Newton step in each storey's own change and the common one."""
    slopes = np.column_stack([slopes, slopes.sum(axis=1)])
    values = np.append(own, shift)
    normal = slopes.T @ slopes + np.diag(weights)
    step = np.linalg.solve(normal, slopes.T @ errors - weights * values)
    values += step / max(np.abs(step).max() / 0.8, 1)
    return values[:-1], float(values[-1])
