"""Finds a high-pass filter that one sensor has and another lacks.

Well below the first mode, two floors move in step: their ratio is real and smooth, but for a
delay. A filter turns the phase most at the lowest frequencies, which no building does.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from storeywatch_models.signals.arrays import ComplexArray, FloatArray

_SLOW = 0.6
"""Of the first mode's frequency. Below it, three even powers give its amplification within 1%."""
_SLOWEST = 0.1
"""Hz. Slower motion is mostly an accelerometer's own wander, and is filtered out of drift."""
_CORNERS = np.geomspace(0.01, 5.0, 60)
"""Hz, a tenth apart: from a digitiser's DC block to a geophone."""
_EXPLAINED = 10.0
"""Times by which a filter must shrink the misfit's power. Over `_FEWEST_LINES`, one parameter does
that by chance less than once in 10⁸."""
_FEWEST_LINES = 12


@dataclass(frozen=True)
class Unlike:
    corner: float
    """Hz."""
    on_reference: bool
    """Whether it is the reference that has the filter."""
    error: float
    """m: the peak of the relative displacement that the filter feigns."""


def unlike_filter(
    reference: FloatArray, other: FloatArray, rate: float, first_mode: float
) -> Unlike | None:
    """Of two absolute accelerations, (time,), m/s² at `rate` Hz; None if they show no filter."""
    frequency = fft.rfftfreq(len(reference), 1 / rate)
    band = (frequency >= _SLOWEST) & (frequency <= _SLOW * first_mode)
    if np.count_nonzero(band) < _FEWEST_LINES:
        return None
    taper, s = signal.windows.tukey(len(reference), 0.1), 1j * frequency[band]
    # As velocities, which weigh the band's two ends about alike.
    ours, theirs = (fft.rfft(taper * signal.detrend(a))[band] / s for a in (reference, other))
    powers = s[:, None] ** np.array([0, 1, 2, 4])

    def misfit(ratio: ComplexArray | float) -> float:
        terms = powers * (ratio * ours)[:, None]
        rows, wanted = np.vstack([terms.real, terms.imag]), np.r_[theirs.real, theirs.imag]
        return float(np.sum((wanted - rows @ np.linalg.lstsq(rows, wanted)[0]) ** 2))

    trials = [
        (shape**side, corner, side < 0)
        for corner in _CORNERS
        for shape in (s / (s + corner), s**2 / (s**2 + np.sqrt(2) * corner * s + corner**2))
        for side in (1, -1)
    ]
    ratio, corner, on_reference = min(trials, key=lambda trial: misfit(trial[0]))
    if _EXPLAINED * misfit(ratio) >= misfit(1.0):
        return None
    feigned = np.zeros(len(frequency), complex)
    feigned[band] = (ratio - 1) * ours / s / (2 * np.pi) ** 2
    error = float(np.abs(fft.irfft(feigned, len(reference))).max())
    return Unlike(float(corner), on_reference, error)
