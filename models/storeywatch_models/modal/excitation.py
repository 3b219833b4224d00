"""How much of a building's response the measured ground motion drives, with no model of it."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from storeywatch_models.signals.motion import Motion

_BINS = 32
"""Fourier coefficients in a band: four times the unknowns of its local model."""
_MOST_BANDS = 40
"""The strongest bands hold nearly all of the response."""


def ground_share(motion: Motion) -> float:
    """From 0, when wind or footfall moves the building, to 1, when only the ground does.

    In each narrow band the top channel is fitted as a ratio of quadratics, with and without the
    ground. Unlike coherence, this is not misled by resonances that ring longer than the record.
    """
    if motion.ground is None or len(motion.ground) < 2 * _BINS + 2:
        return 0.0
    top = motion.measured[:, np.argmax(motion.levels)]
    response, ground = (_bands(signal) for signal in (top, motion.ground))
    power = np.sum(np.abs(response) ** 2, axis=1)
    strongest = np.argsort(power)[-_MOST_BANDS:]
    response, ground, power = response[strongest], ground[strongest], power[strongest]
    if not power.any():
        return 0.0
    terms = np.vander(np.linspace(-1, 1, _BINS), 3, increasing=True)
    free = np.concatenate(
        [response[:, :, None] * terms[:, 1:], np.broadcast_to(terms, (len(power), _BINS, 3))],
        axis=2,
    )
    driven = np.concatenate([free, ground[:, :, None] * terms], axis=2)
    without, with_ground = (_unexplained(columns, response) for columns in (free, driven))
    shares = 1 - with_ground / np.maximum(without, np.finfo(float).tiny)
    return float(np.clip(shares @ power / power.sum(), 0, 1))


def _bands(signal: NDArray[np.float64]) -> NDArray[np.complex128]:
    """(band, bin), without the mean."""
    spectrum = fft.rfft(signal)[1:]
    return np.asarray(spectrum[: len(spectrum) // _BINS * _BINS].reshape(-1, _BINS))


def _unexplained(
    columns: NDArray[np.complex128], response: NDArray[np.complex128]
) -> NDArray[np.float64]:
    """(band,): the variance that least squares on `columns`, (band, bin, unknown), leaves."""
    basis = np.linalg.qr(columns)[0]
    rest = response - np.einsum("bku,bju,bj->bk", basis, basis.conj(), response, optimize=True)
    return np.asarray(np.sum(np.abs(rest) ** 2, axis=1) / (_BINS - columns.shape[2]))
