"""How much of a building's response the measured ground motion drives, with no model of it."""

import numpy as np
from scipy import fft

from storeywatch_models.signals.arrays import ComplexArray, FloatArray

SHARE_WHEN_SHAKEN = 0.3
"""Of the response, that a shaking ground must drive: several times what chance gives."""
SHARE_WHEN_QUIET = 0.8
"""The same for a quiet ground. With less, the modes of the response alone tell more."""
_BINS = 32
"""Fourier coefficients in a band: four times the unknowns of its local model."""
_MOST_BANDS = 40
"""The strongest bands hold nearly all of the response."""


def ground_share(response: FloatArray, ground: FloatArray) -> float:
    """From 0, when wind or footfall moves the building, to 1, when only the ground does.

    `response` is (time,), and `ground` is (channel, time). In each narrow band the response is
    fitted as a ratio of quadratics, with and without the ground. Unlike coherence, this is not
    misled by resonances that ring longer than the record.
    """
    if not len(ground) or len(response) < 2 * _BINS + 2:
        return 0.0
    bands = _bands(response)
    power = np.sum(np.abs(bands) ** 2, axis=1)
    strongest = np.argsort(power)[-_MOST_BANDS:]
    bands, power = bands[strongest], power[strongest]
    if not power.any():
        return 0.0
    terms = np.vander(np.linspace(-1, 1, _BINS), 3, increasing=True)
    free = np.concatenate(
        [bands[:, :, None] * terms[:, 1:], np.broadcast_to(terms, (len(power), _BINS, 3))], axis=2
    )
    driven = np.concatenate(
        [free, *(_bands(g)[strongest, :, None] * terms for g in ground)], axis=2
    )
    without, with_ground = (_unexplained(columns, bands) for columns in (free, driven))
    shares = 1 - with_ground / np.maximum(without, np.finfo(float).tiny)
    return float(np.clip(shares @ power / power.sum(), 0, 1))


def _bands(signal: FloatArray) -> ComplexArray:
    """(band, bin), without the mean."""
    spectrum = fft.rfft(signal[: fft.prev_fast_len(len(signal), real=True)])[1:]
    return np.asarray(spectrum[: len(spectrum) // _BINS * _BINS].reshape(-1, _BINS))


def _unexplained(columns: ComplexArray, response: ComplexArray) -> FloatArray:
    """(band,): the variance that least squares on `columns`, (band, bin, unknown), leaves."""
    basis = np.linalg.qr(columns)[0]
    rest = response - (basis @ (basis.conj().swapaxes(1, 2) @ response[:, :, None]))[:, :, 0]
    return np.asarray(np.sum(np.abs(rest) ** 2, axis=1) / (_BINS - columns.shape[2]))
