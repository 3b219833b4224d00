"""Finds a high-pass filter that one sensor has and another lacks.

Well below the first mode, two floors move in step: their ratio is real and smooth, but for a
delay. A filter turns the phase most at the lowest frequencies, which no building does.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, signal

from storeywatch_models.signals.arrays import ComplexArray, FloatArray
from storeywatch_models.signals.tapers import tukey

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
    taper, s = tukey(len(reference), 0.1), 1j * frequency[band]
    # As velocities, which weigh the band's two ends about alike.
    ours, theirs = (fft.rfft(taper * signal.detrend(a))[band] / s for a in (reference, other))
    powers = (s[:, None] / abs(s[-1])) ** np.array([0, 1, 2, 4])
    corners = _CORNERS[:, None]
    shapes = np.stack([s / (s + corners), s**2 / (s**2 + np.sqrt(2) * corners * s + corners**2)], 1)
    ratios = np.stack([shapes, 1 / shapes], axis=2)
    misfits = _misfits(powers, ratios.reshape(-1, len(s)) * ours, theirs)
    corner, order, side = np.unravel_index(misfits.argmin(), ratios.shape[:-1])
    if not _EXPLAINED * misfits.min() < _misfits(powers, ours[None], theirs)[0]:
        return None
    ratio = ratios[corner, order, side]
    feigned = np.zeros(len(frequency), complex)
    feigned[band] = (ratio - 1) * ours / s / (2 * np.pi) ** 2
    error = float(np.abs(fft.irfft(feigned, len(reference))).max())
    return Unlike(float(_CORNERS[corner]), bool(side), error)


def _misfits(powers: ComplexArray, trials: ComplexArray, wanted: ComplexArray) -> FloatArray:
    """(trial,): the power of `wanted`, (line,), that each of `trials`, (trial, line), leaves when
    it is multiplied by the best real sum of `powers`, (line, power)."""
    products = (powers.conj()[:, :, None] * powers[:, None]).real
    normal = np.tensordot(np.abs(trials) ** 2, products, 1)
    gradient = (trials.conj() * wanted @ powers.conj()).real
    ridge = 1e-14 * normal[:, :1, :1] + np.finfo(float).tiny
    sums = np.linalg.solve(normal + ridge * np.eye(powers.shape[1]), gradient[..., None])[..., 0]
    return np.asarray(np.sum(np.abs(wanted - sums @ powers.T * trials) ** 2, axis=1))
