"""Clock skew too long for phases to measure: the delay is found by correlation."""

from dataclasses import replace

import numpy as np
from scipy import fft

from storeywatch_models.sensors.coherence import (
    RELATED,
    best_delay,
    correlation,
    slow_band,
)
from storeywatch_models.sensors.ground import SURE, carried_by_ground
from storeywatch_models.sensors.spectra import Spectra

_CLEAR = 8.0
"""Times its RMS: a correlation that unrelated channels reach at no delay."""


def long_delays(motion: Spectra, first: float) -> dict[str, float]:
    """s by which channels are late, where that is half the first period or more. `first` is in Hz.

    A wave takes a quarter of that period to climb the whole building. Of two channels, both are
    given, since either may be wrong.
    """
    if len(motion.names) < 2 or len(motion.frequencies) < 2:
        return {}
    whitened = motion.tapered / (np.abs(motion.tapered) + np.finfo(float).tiny)

    def lag(row: int, other: int) -> float | None:
        """s by which `row` is late: 0 if it is in time, and None if the two share nothing."""
        match = correlation(whitened[row], whitened[other])
        near = np.abs(fft.fftfreq(len(match), motion.frequencies[1])) < 0.5 / first
        if match.max() < _CLEAR * np.sqrt(np.mean(match**2)):
            return None
        return 0.0 if match[near].max() > match.max() / 2 else best_delay(motion, match)

    count = len(motion.names)
    links = [lag(row + 1, row) for row in range(count - 1)]
    if count == 2:
        late = links[0]
        names = zip(motion.names, (-1, 1), strict=True)
        return {name: sign * late for name, sign in names} if late else {}
    found = {}
    for row in range(count):
        if any(links[max(row - 1, 0) : row + 1]):
            near = sorted(set(range(count)) - {row}, key=lambda other: abs(other - row))[:2]
            delays = [lag(row, other) for other in near]
            if 0.0 not in delays and lag(near[0], near[1]) == 0.0:
                found[motion.names[row]] = next(filter(None, delays), 0.0)
    return found


def ground_delays(motion: Spectra, edge: float, yielding: bool) -> dict[str, float]:
    """s by which ground channels are late on the floors' rigid motion below `edge` Hz."""
    band = slow_band(motion, edge)
    if band is None:
        return {}
    found, lowest = {}, motion.tapered[motion.rows(floors=True)[0]] * band
    for row in motion.rows(floors=False):
        match = correlation(motion.tapered[row] * band, lowest)
        delay = best_delay(motion, match)
        elsewhere = match.max() > RELATED and match[0] < 0.7 * match.max()
        # A storey that yields holds the floors back by a part of their period.
        held_back = yielding and -0.5 < delay * edge < 0
        if elsewhere and not held_back and _fits_when_advanced(motion, row, delay):
            found[motion.names[row]] = delay
    return found


def _fits_when_advanced(motion: Spectra, row: int, delay: float) -> bool:
    """Tells a clock's delay from a wave's travel time, whose removal does not improve the fit."""
    steps, values = round(delay * motion.rate), motion.values.copy()
    if abs(steps) > values.shape[1] / 3:
        return False
    values[row] = np.roll(values[row], -steps)
    advanced = replace(motion, values=values).part(max(-steps, 0), values.shape[1] - max(steps, 0))
    carried = carried_by_ground(advanced, None)
    if carried is None or carried.fit.log_gain.errors.max() > 2 * SURE:
        return False
    return bool(np.abs(carried.fit.delay.values).max() < 0.4 * abs(delay))
