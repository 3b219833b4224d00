"""Tells when a building may be yielding, as that mimics small faults of its sensors.

A storey that yields delays and shrinks the motion of all that stands on it. A faulty sensor leaves
the channels in a linear relation; yielding does not.
"""

import numpy as np

from storeywatch_models.sensors.ground import Carried
from storeywatch_models.sensors.rigid import LOWEST_FREQUENCY, TERMS, powers_of, regressors_of
from storeywatch_models.sensors.spectra import Spectra

STRONG = 0.4
"""m/s², at the peak of a typical floor. No structure yields at 4% of gravity."""
NONLINEAR = 0.002
"""Share of the lowest channel's slow motion that neither noise nor a linear building explains."""
BRIEF = 0.25
"""Share of a span's duration. An earthquake puts half of its energy into so little, unlike wind."""


def may_be_yielding(motion: Spectra, carried: Carried | None, trigger: float) -> bool:
    """`trigger` is the ground acceleration, m/s², at which an earthquake begins."""
    if len(motion.names) < 2:
        return False
    rows = motion.order == 0
    peaks = np.ptp(motion.values, axis=1) / 2
    floors, ground = rows & (motion.levels > 0), rows & (motion.levels == 0)
    if floors.any() and np.median(peaks[floors]) < STRONG:
        return False
    if carried:
        return _nonlinear_share(carried) > NONLINEAR
    if ground.any():
        return bool(peaks[ground].max() > max(trigger, 0.1 * np.median(peaks)))
    return bool(floors.any()) and is_brief(motion)


def is_strong(motion: Spectra) -> bool:
    floors = motion.floors()
    return bool(floors.names) and bool(np.median(np.ptp(floors.values, axis=1)) / 2 >= STRONG)


def is_earthquake(motion: Spectra) -> bool:
    """Whether the floors alone show one: strong and brief, but slower to rise than an impact."""
    if not is_strong(motion):
        return False
    floors = motion.floors()
    begun, early, late = floors.elapsed.searchsorted(np.array([0.01, 0.25, 0.75]))
    return is_brief(floors) and early - begun > 0.35 * (late - early)


def is_brief(motion: Spectra) -> bool:
    early, late = motion.elapsed.searchsorted(np.array([0.25, 0.75]))
    return bool(late - early < BRIEF * len(motion.elapsed))


def _nonlinear_share(carried: Carried) -> float:
    """The lowest channel regressed on the highest, with terms enough for any linear building."""
    motion, fit = carried.motion, carried.fit
    band = (motion.frequencies > LOWEST_FREQUENCY) & (motion.frequencies <= fit.reach)
    lowest, highest = motion.spectrum[[0, -1]][:, band]
    powers = powers_of(motion.frequencies[band] / fit.reach, TERMS + 2)
    design = regressors_of(highest / np.linalg.norm(highest), powers).T
    target = lowest.copy().view(np.float64)
    left = target - design @ np.linalg.lstsq(design, target)[0]
    # The quietest part of the spectrum is the sensors' noise.
    power = np.abs(motion.tapered[[0, -1]]) ** 2
    noise = np.min([part.mean(axis=1) for part in np.array_split(power, 8, axis=1)], axis=0)
    expected = (noise[0] + np.exp(2 * fit.log_gain.values[0]) * noise[1]) * band.sum()
    return float((left @ left - 2 * expected) / (target @ target))
