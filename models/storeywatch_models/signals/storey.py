"""One storey's drift and the forces on it, and the test for whether it yielded.

An elastic storey returns to zero drift whenever its load passes through zero, however its
stiffness varies. One that yields does not: it keeps a permanent set, and the work that made it.
Two successive zero crossings lie only half a cycle apart, so both survive a high-pass filter.
A load that no sensor measures, such as an unseen twist, also moves the drift at zero load. But it
returns the work that it takes, which a storey that yields never does.
"""

from dataclasses import dataclass

import numpy as np
from scipy import integrate

from storeywatch_models.signals.arrays import FloatArray, IntArray
from storeywatch_models.signals.drift import high_passed

_CORNER = 1 / 4
"""The filter's corner over the first mode's frequency. It keeps 3/4 of a step in the set."""
_SAMPLES_A_CYCLE = 40
"""This many in a cycle of the first mode are enough to place the zero crossings of the third."""
_QUARTILE = 0.319
"""The lower quartile of |x|, for x of a unit normal distribution."""
LEAST_YIELD = 1e-3
"""No structure yields below this drift ratio."""
LEAST_SET = 2e-4
"""A set below this share of the height is friction."""
_SET = 0.05
"""The least set that counts, over the peak drift. A ductility of 1.5 leaves up to a third. Much
less shows if the storey unloads softly, as cracked concrete does, since that looks like damping."""
_DISSIPATED = 0.2
"""As `Slip.dissipated`. Damping of 5% gives 0.16, and a ductility of 1.5 adds 0.25 to 0.33."""
_ABOVE_NOISE = 5.0
"""Standard deviations, which noise passes once in some thousand records of 300 half cycles."""
_AT_REST = 4
"""Cycles of the first mode at the end of the record that give the position at rest."""
FEWEST_CYCLES = 10
"""In fewer cycles of the first mode, the test's own fit would explain any slip."""


@dataclass(frozen=True)
class StoreyMotion:
    """Along one vertical line, evenly sampled, with no gaps."""

    rate: float
    """Hz."""
    frequency: float
    """Hz, of the building's first mode, roughly."""
    difference: FloatArray
    """(time,), m: the upper level's displacement less the lower one's, with integration's error."""
    integrations: int
    """How often the sensors' samples were integrated to give it: 0, 1 or 2."""
    shear: FloatArray
    """(time,), N: the inertia force of all that the storey carries, positive with the drift."""
    loads: FloatArray
    """(time, load), in any units: other forces that make it drift, such as the torque."""
    momentum: FloatArray
    """(time,), kg·m/s, of all that it carries, relative to the ground; zeros if unknown."""
    leaks: FloatArray
    """(time, leak), m: false drift of one standard deviation, from unequal gains, clocks, axes."""


@dataclass(frozen=True)
class Slip:
    size: float
    """m: the greatest change of permanent set in half a cycle."""
    noise: float
    """m: the standard deviation of that change where nothing slips."""
    dissipated: float
    """The greatest work done on the storey in half a cycle, over peak force times peak drift.
    For viscous damping it is π times the ratio of critical."""
    returned: float
    """Likewise, the most work that it gave back between any two moments of zero load."""
    peak: float
    """m: of the drift."""
    left: float
    """m: the set at the end of the record, where displacement sensors give it; otherwise 0."""

    @property
    def bound(self) -> float:
        """m: the most permanent drift that could have gone unseen."""
        return self.size + 2 * self.noise

    def yielded(self, height: float) -> bool | None:
        """Of a storey `height` m high. None if noise or an unmeasured load hides the answer."""
        least = max(LEAST_SET * height, _SET * self.peak)
        if abs(self.left) > max(least, _ABOVE_NOISE * self.noise):
            return True
        if self.size <= least:
            return False
        if self.dissipated + self.returned < _DISSIPATED:
            return False
        stands_out = self.size > _ABOVE_NOISE * self.noise
        return (stands_out and self.dissipated - self.returned > _DISSIPATED) or None


def measure_slip(motion: StoreyMotion) -> Slip:
    """What is left, at zero load, of the drift that no linear storey or sensor error explains."""
    step = max(1, int(motion.rate / (_SAMPLES_A_CYCLE * motion.frequency)))
    forces = np.column_stack([motion.shear, motion.loads])
    others = np.column_stack([np.gradient(forces, axis=0), motion.momentum, motion.leaks])
    table = np.column_stack([motion.difference, forces, others])[::step]
    rate = motion.rate / step
    table = high_passed(table, rate, _CORNER * motion.frequency)
    table = table[(edge := int(rate / motion.frequency)) : -edge]  # the filter rings at the ends
    drift, causes = table[:, 0], table[:, 1:]
    causes = causes / np.maximum(causes.std(axis=0), np.finfo(float).tiny)
    weights = np.linalg.lstsq(causes, drift, rcond=1e-4)[0]
    elastic = causes[:, : forces.shape[1]] @ weights[: forces.shape[1]]
    rest = drift - causes @ weights
    crossings = _zero_crossings(elastic)
    sets = np.interp(crossings, np.arange(len(rest)), rest)
    half_cycle = max(1, edge // 2)
    quiet = np.quantile(np.abs(rest[half_cycle:] - rest[:-half_cycle]), 0.25)
    # The shear alone, or with the other loads: the storey's true force returns least.
    works = [_work(force, drift) for force in (causes[:, 0], elastic)]
    dissipated, returned = min(works, key=lambda work: work[1] / (work[0] or np.finfo(float).eps))
    size = float(np.abs(np.diff(sets)).max(initial=0.0))
    left = 0.0 if motion.integrations else float(at_rest(motion) @ motion.difference)
    return Slip(
        size, float(quiet / _QUARTILE), dissipated, returned, float(np.abs(drift).max()), left
    )


def at_rest(motion: StoreyMotion) -> FloatArray:
    """(time,): weights for the mean over the record's last cycles."""
    count = len(motion.difference)
    window = np.hanning(min(count, round(_AT_REST * motion.rate / motion.frequency)))
    return np.pad(window / window.sum(), (count - len(window), 0))


def _zero_crossings(values: FloatArray) -> FloatArray:
    """(crossing,), in samples."""
    before = np.flatnonzero(values[:-1] * values[1:] < 0)
    return np.asarray(before + values[before] / (values[before] - values[before + 1]))


def _work(force: FloatArray, drift: FloatArray) -> tuple[float, float]:
    """`Slip.dissipated` and `Slip.returned`, from two histories, (time,)."""
    total = integrate.cumulative_trapezoid(force, drift, initial=0)
    kept = np.interp(_zero_crossings(force), np.arange(len(total)), total)
    kept /= np.abs(force).max() * np.abs(drift).max() or 1.0
    returned = np.maximum.accumulate(kept) - kept
    return float(np.diff(kept).max(initial=0.0)), float(returned.max(initial=0.0))


def loop_points(drift: FloatArray, force: FloatArray, most: int) -> IntArray:
    """Up to `most` samples, evenly spaced along the path of `force` against `drift`; both (time,).

    The drift's extremes are among them.
    """
    steps = np.hypot(*np.diff([each / (np.ptp(each) or 1.0) for each in (drift, force)]))
    # Short steps count less, so that the noise of a long rest does not use up the points.
    length = np.r_[0.0, np.cumsum(steps * np.minimum(1, steps / (0.1 * steps.max(initial=1e-30))))]
    even = length.searchsorted(np.linspace(0, length[-1], most - 2))
    return np.unique(np.r_[even, drift.argmin(), drift.argmax()])
