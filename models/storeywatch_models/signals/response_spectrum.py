"""The response spectrum of a ground motion."""

import numpy as np

from storeywatch_models.building.prior import Prior
from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.simulation.linear import simulate


def response_spectrum(
    ground: FloatArray, rate: float, periods: FloatArray, damping: float = 0.05
) -> FloatArray:
    """Pseudo-acceleration, (period,), m/s², of oscillators with `periods` in s.

    `ground` is (time,) in m/s² at `rate` Hz, with no offset, and linear between its samples.
    """
    accelerations = np.empty(len(periods))
    for number, period in enumerate(periods):
        squared = (2 * np.pi / period) ** 2
        oscillator = Prior.shear(np.ones(1), np.array([squared]), damping)
        # A slow oscillator may reach its peak after the ground has stopped.
        response = simulate(oscillator, rate, np.pad(ground, (0, round(period * rate))))
        accelerations[number] = squared * np.abs(response.displacement).max()
    return accelerations
