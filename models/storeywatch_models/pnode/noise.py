"""What the model leaves unexplained in one band, and the weights that follow from it.

Three things blur a response: each sensor's own noise, noise on the ground channel (which the
model amplifies at resonance), and unmeasured forces across the storeys. The last stands for wind
and for whatever is wrong with the model. Their variances, in that order, are the band's *levels*.
"""

import numpy as np
from scipy.linalg import lapack

from storeywatch_models.pnode.response import BandResponse
from storeywatch_models.pnode.spectra import ComplexArray
from storeywatch_models.signals.arrays import FloatArray

FINEST = 0.003
"""The least noise, as a share of a channel's amplitude in a band. No model is more exact."""
PASSES = 6
"""Fixed-point updates of the levels. Later rounds of training continue from the result."""


def whitener(response: BandResponse, levels: FloatArray) -> ComplexArray:
    """(line, channel, channel): makes the residual's real and imaginary parts standard normal."""
    return np.asarray(np.sqrt(2) * _inverse_factor(response.to_noise(), levels))


def likeliest_noise(
    response: BandResponse, levels: FloatArray, white: ComplexArray, residual: ComplexArray
) -> ComplexArray:
    """(line, source): the ground motion and storey forces that best explain `residual`."""
    weighted = (white @ residual[..., None]).conj().mT @ white / 2
    return np.asarray((weighted @ response.to_noise())[:, 0].conj() * levels[residual.shape[1] :])


def refined(response: BandResponse, levels: FloatArray, residual: ComplexArray) -> FloatArray:
    """Levels under which `residual`, (line, channel), is likelier (MacKay's update)."""
    sources = response.to_noise()
    count = residual.shape[1]
    floor = FINEST**2 * (np.mean(np.abs(response.band.measured) ** 2, axis=0) + 1e-6)
    for _ in range(PASSES):
        by_sensors = _inverse_factor(sources, levels)
        by_sources = by_sensors @ sources
        white = (by_sensors @ residual[..., None]).conj().mT
        seen = np.hstack([(white @ by_sensors)[:, 0], (white @ by_sources)[:, 0]])
        expected = np.r_[_power(by_sensors), _power(by_sources)].clip(min=1e-300)
        levels = levels * ((np.abs(seen) ** 2).sum(axis=0) / expected).clip(0.02, 50)
        levels[:count] = np.maximum(levels[:count], floor)
    return levels


def even_levels(response: BandResponse, residual: ComplexArray) -> FloatArray:
    """Levels at which every kind of noise would explain a like part of `residual`."""
    power = np.mean(np.abs(residual) ** 2, axis=0) + 1e-12
    reach = np.mean(np.abs(response.to_noise()) ** 2, axis=0).sum(axis=0).clip(min=1e-200)
    reach[1:] *= len(reach) - 1
    return np.asarray(np.r_[power, power.sum() / reach] / 3)


def _power(stack: ComplexArray) -> FloatArray:
    """(column,): the sum of squared sizes over lines and rows."""
    parts = stack.view(float)
    return np.asarray(np.einsum("lrc,lrc->c", parts, parts).reshape(-1, 2).sum(axis=1))


def _inverse_factor(sources: ComplexArray, levels: FloatArray) -> ComplexArray:
    """(line, channel, channel): the inverse of the Cholesky factor of the noise's covariance."""
    count = sources.shape[1]
    covariance = (sources * levels[count:]) @ sources.conj().mT
    diagonal = np.einsum("lcc->lc", covariance)
    diagonal += levels[:count] + 1e-11 * diagonal.real
    factors = np.asarray(np.linalg.cholesky(covariance), complex)
    for factor in factors:
        # A triangle's inverse takes a third of the time of a square's.
        factor[:] = lapack.ztrtri(factor.T, overwrite_c=True)[0].T
    return factors
