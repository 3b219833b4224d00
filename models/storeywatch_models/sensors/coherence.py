"""How much of its motion one channel shares with another, and at what delay."""

import numpy as np
from scipy import fft

from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.signals.arrays import BoolArray, ComplexArray, FloatArray

BLOCK = 8
"""Bins over which power and coherence are taken. Unrelated channels reach 1/8 on average."""
UNRELATED = 0.3
RELATED = 0.75
"""Coherence below which two channels share nothing, and above which they share a motion."""
_CHANCE = 1e-3
"""The probability with which unrelated channels may seem to share a band."""


def _blocks(spectrum: ComplexArray) -> ComplexArray:
    count = spectrum.shape[-1] // BLOCK
    return spectrum[..., : count * BLOCK].reshape(*spectrum.shape[:-1], count, BLOCK)


def block_power(spectrum: ComplexArray) -> FloatArray:
    """(…, block), of a spectrum (…, bin)."""
    return np.asarray((np.abs(_blocks(spectrum)) ** 2).sum(axis=-1) + np.finfo(float).tiny)


def _explained(leader: ComplexArray, follower: ComplexArray) -> FloatArray:
    """(block,): the leader's power that the follower explains."""
    cross = (_blocks(leader) * _blocks(follower).conj()).sum(axis=-1)
    return np.asarray(np.abs(cross) ** 2 / block_power(follower))


def coherence(leader: ComplexArray, follower: ComplexArray) -> float:
    """The share of the leader's power that the follower explains, block by block."""
    return float(_explained(leader, follower).sum() / block_power(leader).sum())


def shares_a_band(own: ComplexArray, other: ComplexArray) -> bool:
    """Whether the two agree in some block more closely than unrelated channels would in any."""
    shares = _explained(own, other) / block_power(own)
    # By chance, a block's coherence passes c with a probability of (1 − c)^(BLOCK − 1).
    return bool(len(shares) * (1 - shares.max()) ** (BLOCK - 1) < _CHANCE)


def correlation(own: ComplexArray, other: ComplexArray) -> FloatArray:
    """Its size at each delay of `own`, in the order of a discrete Fourier transform."""
    match = fft.irfft(own * other.conj())
    sizes = np.linalg.norm(own) * np.linalg.norm(other) + np.finfo(float).tiny
    return np.asarray(np.abs(match) * len(match) / (2 * sizes))


def best_delay(motion: Spectra, correlation: FloatArray) -> float:
    """s, at which a `correlation` peaks."""
    return float(fft.fftfreq(len(correlation), motion.frequencies[1])[correlation.argmax()])


def nearest(motion: Spectra, row: int) -> list[int]:
    """The other channels, nearest level first."""
    order = np.argsort(np.abs(motion.levels - motion.levels[row]), kind="stable")
    return [int(other) for other in order if other != row]


def slow_band(motion: Spectra, edge: float) -> BoolArray | None:
    """(bin,): where the floors move as one, given that the ground carries them below `edge` Hz."""
    band = (motion.frequencies > 0.1 * edge) & (motion.frequencies < 0.7 * edge)
    lowest, highest = motion.tapered[motion.rows(floors=True)[0], band], motion.tapered[-1, band]
    return band if band.sum() >= 2 * BLOCK and coherence(lowest, highest) > RELATED else None
