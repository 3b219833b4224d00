"""The roof's motion relative to the ground, from the roof's alone.

A wave takes a quarter of the first period to climb a uniform shear beam, and the roof reflects it.
So the ground's motion is the mean of the roof's a quarter period earlier and a quarter later.
"""

import numpy as np
from scipy import interpolate, signal

from storeywatch_models.signals.arrays import FloatArray
from storeywatch_models.signals.drift import high_passed

_RANGE = 3.0
"""A first period lies within this factor of the usual one for the building's height."""


def roof_drift(roof: FloatArray, rate: float, frequency: float) -> FloatArray:
    """(time,), m, from the absolute displacement `roof`, (time,), m with any trend.

    `rate` and the first mode's `frequency` are in Hz.
    """
    sway, samples = high_passed(roof, rate, frequency / 6), np.arange(len(roof))
    curve, climb = interpolate.CubicSpline(samples, sway), rate / (4 * frequency)
    earlier, later = (curve((samples + shift).clip(0, samples[-1])) for shift in (-climb, climb))
    return np.asarray(sway - (earlier + later) / 2)


def dominant_frequency(roof: FloatArray, rate: float, usual: float) -> float:
    """Hz: where the velocity of `roof`, (time,), m, peaks in reach of the `usual` first mode."""
    velocity = np.diff(high_passed(roof, rate, usual / _RANGE))
    frequencies, power = signal.periodogram(velocity, rate)
    near = (frequencies > usual / _RANGE) & (frequencies < usual * _RANGE)
    return float(frequencies[near][power[near].argmax()])
