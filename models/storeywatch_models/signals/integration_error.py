"""The slow error that integrating a sensor's noise adds to a drift, as a spline with a prior."""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy import interpolate, ndimage, signal

from storeywatch_models.signals.arrays import FloatArray

_KNOT_SPACING = 1.0
"""s. Noise of 0.2 mg leaves about 0.02 mm of error that such a spline cannot follow."""
_MOST_KNOTS = 120
"""A long record gets wider knots, to bound the work."""
_SHARPNESS = 12
"""The order of the difference that keeps only the top of the spectrum."""


@dataclass(frozen=True)
class IntegrationError:
    """The error is `basis @ c`, and `whitener @ c` is a vector of independent unit normals."""

    basis: FloatArray
    """(time, coefficient)."""
    whitener: FloatArray
    """(knot, coefficient), 1/m. It leaves the sensors' offsets and the initial state free."""
    log_scale: float = 0.0
    """The logarithm of the whitener's determinant, but for a constant of the basis."""


def integration_error(
    difference: FloatArray, rate: float, integrations: int, folded: float
) -> IntegrationError:
    """Of `difference`, (time,), m at `rate` Hz, whose samples were integrated that often.

    The share `folded` of the power at the top of the spectrum is taken to fold down to zero
    frequency. With no filter it is 0.4: a corner in the force has a spectrum that falls as 1/f⁴,
    which gives a tenth, and integration hides three quarters of the top.
    """
    if not integrations:
        return IntegrationError(np.ones((len(difference), 1)), np.zeros((0, 1)))
    time = np.arange(len(difference)) / rate
    pieces = int(np.clip(time[-1] / _KNOT_SPACING, 4, _MOST_KNOTS))
    spacing = time[-1] / pieces
    knots = spacing * np.arange(-3, pieces + 4)
    basis = interpolate.BSpline.design_matrix(time, knots, 3, extrapolate=True).toarray()
    derivative = np.diff(np.eye(pieces + 3), integrations, axis=0) / spacing**integrations
    samples = np.diff(difference, integrations) * rate**integrations
    width = round(spacing * rate)
    at = (np.arange(len(derivative)) * width).clip(max=len(samples) - 1)
    weights = np.sqrt(width / _noise_variance(samples, width, folded)[at])
    offset = weights**2 @ derivative / np.sum(weights**2)
    log_scale = np.log(weights).sum() - np.log(np.linalg.norm(weights))
    return IntegrationError(basis, weights[:, None] * (derivative - offset), float(log_scale))


def _noise_variance(samples: FloatArray, width: int, folded: float) -> FloatArray:
    """(time,), of the white noise in `samples`, over `width` of them around each.

    The quietest stretch gives the sensors' own noise. Whatever reaches the top of the spectrum
    counts too: a jolt that is sampled too slowly folds over into a step in velocity.
    """
    power = signal.spectrogram(samples, window="hann", nperseg=min(2 * width, len(samples)))[2]
    # The density is one-sided, and the median of its estimates is ln 2 of their mean.
    own = np.quantile(np.median(power, axis=0), 0.1) / (2 * np.log(2))
    top = np.pad(np.diff(samples, _SHARPNESS), _SHARPNESS // 2) ** 2
    top = ndimage.uniform_filter1d(top, width) / comb(2 * _SHARPNESS, _SHARPNESS)
    # Integrating and differencing again takes about half of the power in mid-spectrum.
    return np.asarray(np.maximum(2 * own, folded * top) + 1e-12 * samples.var())
