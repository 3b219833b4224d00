"""What sensors of a given noise would measure on a building that exists only as a model."""

from dataclasses import replace

import numpy as np

from storeywatch_models.building.dynamics import Dynamics
from storeywatch_models.building.expectation import Expectation
from storeywatch_models.signals.arrays import FloatArray, IntArray

_DRAG = 1.2 * 1.3
"""kg/m³: the density of air, times a block's drag coefficient."""
_TURBULENCE, _GUST_LENGTH, _DECAY = 0.2, 100.0, 10.0
"""Over a town: the gusts' intensity, their length in m, and the decay of their coherence."""
_GROUND = 5e-6
"""m/s²/√Hz: traffic and people, which move a building on the stillest day."""
_BAND = np.linspace(-6, 6, 121)
"""The frequencies that tell of a mode, in half-power half-widths from its peak."""
_STANDS_OUT = 5.0
"""Times the noise: the power at its peak from which a mode is found in most windows."""
_INEFFICIENCY = 1.5
"""How far the identifier's errors lie above the Cramér-Rao bound."""

_STIFFNESS_ERROR = 0.2
"""Of one storey against the model, and so of its drift against its neighbours'."""
_GAIN_ERROR = 0.01
_CORNER = 2.0
"""Hz. A design spectrum is flat in velocity below it, and in acceleration above."""
_PEAK = 3.0
"""Times the RMS, in the strong part of an earthquake."""
_CUTOFF = 0.25
"""Times the first frequency: below it, double integration keeps nothing."""


def in_wind(
    dynamics: Dynamics, damping: float, width: float, wind: float, noise: float, seconds: float
) -> Expectation | None:
    """The modes that stand out, with the errors of one window; None if none does.

    The building has one direction, and a face `width` m wide. `wind` is the mean speed in m/s, and
    `noise` an accelerometer's in m/s²/√Hz. The errors follow from Whittle's likelihood.
    """
    model = Expectation.of_model(dynamics, damping)
    building, kept, modes = dynamics.building, [], []
    for number, mode in zip(model.numbers, model.modes, strict=True):
        vector = dynamics.vectors[0, :, number]
        forces = _wind_forces(mode.frequency, wind, width, building.geometry.heights)
        load = forces @ vector[1:] ** 2 + (_GROUND * building.mass @ vector) ** 2
        peak = load * np.sum(dynamics.shapes[number] ** 2) / (2 * damping * noise) ** 2
        ratio = peak / (1 + _BAND**2)
        lines = damping * mode.frequency * seconds * (_BAND[1] - _BAND[0]) / _INEFFICIENCY**2
        slopes = ratio / (1 + ratio) * 2 * _BAND / (1 + _BAND**2) / damping
        across = np.eye(len(mode.shape)) - np.outer(mode.shape, mode.shape)
        if peak > _STANDS_OUT:
            error = float(np.sum(lines * slopes**2) ** -0.5)
            covariance = across / np.sum(2 * lines * ratio**2 / (1 + ratio))
            modes.append(replace(mode, error=error, covariance=covariance))
            kept.append(number)
    return Expectation(dynamics, modes, np.array(kept)) if modes else None


def _wind_forces(frequency: float, wind: float, width: float, heights: FloatArray) -> FloatArray:
    """(storey,), N²/Hz: quasi-steady drag in the gusts of EN 1991-1-4's spectrum."""
    if not wind:
        return np.zeros(len(heights))
    passage = _GUST_LENGTH / wind
    gusts = (_TURBULENCE * wind) ** 2 * 6.8 * passage / (1 + 10.2 * frequency * passage) ** (5 / 3)
    coherent = 2 * wind / (_DECAY * frequency)
    patch = min(coherent, width) * min(coherent, heights.sum())
    return np.asarray((_DRAG * wind) ** 2 * gusts * width * heights * patch)


def drift_errors(dynamics: Dynamics, levels: IntArray, noise: float, drift: float) -> FloatArray:
    """(storey,): the standard error of each peak drift, as a share of it, while all stay elastic.

    Accelerometers stand on the ground and on `levels`. The earthquake has a design
    spectrum's shape, and takes the worst storey to the ratio `drift`.
    """
    building, vectors = dynamics.building, dynamics.vectors[0]
    count = building.geometry.storeys
    spectrum = 1 / (dynamics.frequencies * np.maximum(dynamics.frequencies, _CORNER))
    modal = np.diff(vectors, axis=0) * (building.mass @ vectors) * spectrum
    drifts = modal[:, :count] @ modal[:, :count].T
    drifts += np.diag(np.diag(drifts)) * _STIFFNESS_ERROR**2
    drifts *= (drift / _PEAK) ** 2 / np.max(np.diag(drifts) / building.geometry.heights**2)
    reading = np.tri(count)[levels - 1]
    sways = reading @ drifts @ reading.T
    wander = noise**2 / (2 * np.pi) ** 4 / (3 * (_CUTOFF * dynamics.frequencies[0]) ** 3)
    errors = np.diag(wander + _GAIN_ERROR**2 * np.diag(sways)) + wander
    told = reading @ drifts
    left = np.diag(drifts) - np.sum(told * np.linalg.solve(sways + errors, told), axis=0)
    return np.asarray(np.sqrt(left.clip(0) / np.diag(drifts)))
