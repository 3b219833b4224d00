"""Gains and delays from slow ground motion, in which even a damaged building moves as a rigid body.

When the ground drives a building, each level's absolute motion is the top level's times a smooth
function of frequency, P(s) = p0 + p1·s + p2·s² + …, with s = iω. Stiffness and damping set p2 and
the terms after it. For any building p0 is 1 and p1 is 0, so p0 measures a channel's gain and
−p1/p0 its delay.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from storeywatch_models.sensors.spectra import Spectra
from storeywatch_models.signals.arrays import ComplexArray, FloatArray

TERMS = 5
"""Of P. They follow a uniform building to within 1% up to 1.5 times its first frequency."""
LOWEST_FREQUENCY = 0.08
"""Hz. Below it accelerometers read mostly their own drift."""
MIN_BINS = 14
"""Twice as many equations as unknowns, and some to spare."""
PRECISION = 1e-3
"""A sensor's least relative error. Without it a pure tone, which fits any P, would seem exact."""
STEP = 1.45
"""From the edge of one band that is tried to the next."""
MAX_SAG = 1.7
"""How far P may fall from p0 within the band. The ground's falls by 1 at the first frequency."""


@dataclass(frozen=True)
class Estimate:
    """One figure for each channel, against the highest channel."""

    values: FloatArray
    """(channel,)."""
    covariance: FloatArray
    """(channel, channel). The highest channel's noise is in every figure, so it is far from
    diagonal, and the difference of two neighbours is surer than either."""

    @property
    def errors(self) -> FloatArray:
        return np.sqrt(np.diag(self.covariance))


@dataclass(frozen=True)
class RigidFit:
    sign: FloatArray
    """(channel,): of the gain."""
    log_gain: Estimate
    delay: Estimate
    """s."""
    sag: FloatArray
    """(channel,): the share by which the level's motion has fallen behind at the band's edge."""
    sag_error: FloatArray
    """(channel,)."""
    unexplained: float
    """The share of the lowest channel's power in the band that P leaves."""
    edge: float
    """Hz."""
    reach: float
    """Hz, of a band that holds the first mode too."""


def fit_rigid(motion: Spectra, limit: float, accept: Callable[[RigidFit], bool]) -> RigidFit | None:
    """P over whichever band below `limit` Hz gives the surest gains that are accepted."""
    frequencies = motion.frequencies
    first = max(int(frequencies.searchsorted(LOWEST_FREQUENCY)), 1)
    last = int(frequencies.searchsorted(limit))
    if len(motion.names) < 2 or last - first < MIN_BINS:
        return None
    size = np.linalg.norm(motion.spectrum[:, first:last], axis=1)
    if not size.all():
        return None
    spectrum = motion.spectrum[:, :last] / size[:, None]
    edges = [last]
    while edges[0] / STEP >= max(first + MIN_BINS, last / 40):
        edges.insert(0, int(edges[0] / STEP))
    fits: list[RigidFit] = []
    for edge in edges:
        fit = _fit_band(spectrum[:, first:edge], frequencies[first:edge])
        bent = np.abs(fit.sag) > MAX_SAG
        if (bent & (fit.log_gain.errors < 0.1)).any():
            break
        if not bent[0]:
            log_gain = replace(fit.log_gain, values=fit.log_gain.values + np.log(size / size[-1]))
            fits.append(replace(fit, log_gain=log_gain))
    accepted = [fit for fit in fits if accept(fit)]
    if not accepted:
        return None
    best = min(accepted, key=lambda fit: float(np.log(fit.log_gain.errors[:-1] + 0.003).mean()))
    reach = next((f.edge for f in fits if f.edge >= best.edge and f.sag[0] > 0.95), best.reach)
    return replace(best, reach=reach)


def _fit_band(spectrum: ComplexArray, frequencies: FloatArray) -> RigidFit:
    """Instrumental variables: the lowest channel stands in for the highest, whose noise and whose
    response to wind would otherwise bias every gain."""
    edge = float(frequencies[-1])
    powers = powers_of(frequencies / edge, TERMS)
    terms, covariance, unexplained = _regress(spectrum, spectrum[-1], spectrum[0], powers)
    # The lowest channel's own noise inflates its gain. With its neighbour as the instrument,
    # wind deflates it instead: the truth lies between the two.
    other = _regress(spectrum[:1], spectrum[-1], spectrum[1], powers)[0][:, 0]
    half = (other - terms[:, 0]) / 2
    terms[:, 0] += half
    covariance[:, 0, 0] += 0.5 * _figures(half) ** 2
    gain = np.where(terms[0] == 0, np.finfo(float).eps, terms[0])
    covariance /= np.outer(gain, gain)
    radians = 2 * np.pi * edge
    return RigidFit(
        sign=np.sign(gain),
        log_gain=Estimate(np.log(np.abs(gain)), covariance[0]),
        delay=Estimate(-terms[1] / gain / radians, covariance[1] / radians**2),
        sag=_figures(terms)[2] / gain,
        sag_error=np.sqrt(np.diag(covariance[2])),
        unexplained=unexplained,
        edge=edge,
        reach=STEP * edge,
    )


def _figures(terms: FloatArray) -> FloatArray:
    """From P's terms along the first axis: p0, p1, and the fall of P's real part at s = i."""
    return np.stack([terms[0], terms[1], terms[2] - terms[4]])


def powers_of(frequencies: FloatArray, count: int) -> ComplexArray:
    """1, s, s², …, (count, bin)."""
    return np.ascontiguousarray(np.vander(1j * frequencies, count, increasing=True).T)


def regressors_of(highest: ComplexArray, powers: ComplexArray) -> FloatArray:
    """(term, 2·bin), real and imaginary parts by turns: P's terms, then those of the polynomial
    of one degree less that cutting the span out of a longer motion adds, then 1/s and 1/s².

    Those last two are a sensor's drift. It has the same spectrum in every channel, so the ratio of
    two drifts would pass for a gain.
    """
    drift = powers[1:3] ** -1
    drift /= np.linalg.norm(drift, axis=1, keepdims=True)
    cut = powers[:-1] / np.sqrt(powers.shape[1])
    return np.concatenate([powers * highest, cut, drift]).view(np.float64)


def _regress(
    spectrum: ComplexArray, highest: ComplexArray, instrument: ComplexArray, powers: ComplexArray
) -> tuple[FloatArray, FloatArray, float]:
    """P's terms, (term, channel); the covariances of their `_figures`, (3, channel, channel); and
    the share of the first channel that is left unexplained."""
    regressors, instruments = regressors_of(highest, powers), regressors_of(instrument, powers)
    targets = np.ascontiguousarray(spectrum).view(np.float64)
    moments = instruments @ regressors.T
    # The ridge only keeps a pure tone, which fixes no polynomial, from being singular.
    influence = np.linalg.inv(moments + 1e-12 * np.eye(len(moments))) @ instruments
    terms = influence @ targets.T
    left = targets - terms.T @ regressors
    # A fit hides the error of the bins that it leans on most.
    leverage = (influence * regressors).sum(axis=0).clip(0, 0.9)
    figures = _figures(influence)
    shares = (figures / (1 - leverage))[:, None, :] * left
    # An error that rests on a few bins is itself unsure (Satterthwaite's degrees of freedom).
    squared = shares**2
    freedom = 3 * squared.sum(axis=2) ** 2 / ((squared**2).sum(axis=2) + np.finfo(float).tiny)
    shares *= (1 + 5 / np.maximum(freedom, 1))[:, :, None]
    unexplained = float(left[0] @ left[0] / (targets[0] @ targets[0]))
    least = np.outer((figures**2).sum(axis=1), PRECISION**2 * (targets**2).mean(axis=1))
    covariance = shares @ shares.swapaxes(1, 2) + least[:, :, None] * np.eye(len(targets))
    return terms[:TERMS], covariance, unexplained
