"""Gains and clocks from the one thing that damage cannot change: slow ground motion carries the
whole building along.

When the ground drives a building, each level's absolute motion is the top level's times a smooth
function of frequency, P(s) = p0 + p1·s + p2·s² + …, with s = iω. Stiffness and damping set p2 and
the terms after it. For any building p0 is 1 and p1 is 0, so p0 measures a channel's gain and
−p1/p0 its delay.
"""

from dataclasses import dataclass, replace

import numpy as np

from storeywatch.analysis.sensors.motion import ComplexArray, Motion
from storeywatch_models.arrays import FloatArray

TERMS = 5
"""Of P. They follow a uniform building to within 1% up to 1.5 times its first frequency."""
LOWEST_FREQUENCY = 0.08
"""Hz. Below it accelerometers read mostly their own drift."""
MIN_BINS = 14
"""Twice as many equations as unknowns, and some to spare."""
MAX_SAG = 1.7
"""How far P may fall from p0 within the band. The ground's falls by 1 at the first frequency."""


@dataclass(frozen=True)
class RigidFit:
    """Each array is (channel,), against the highest channel."""

    gain: FloatArray
    gain_error: FloatArray
    """Standard error, as a share of `gain`."""
    delay: FloatArray
    """s."""
    delay_error: FloatArray
    sag: FloatArray
    """The share by which the level's motion has fallen behind at the band's edge."""
    unexplained: FloatArray
    """The share of the channel's power in the band that P leaves."""
    edge: float
    """Hz."""


def fit_rigid(motion: Motion, limit: float) -> RigidFit | None:
    """P over whichever band below `limit` Hz gives the surest gains; None if there is no band."""
    frequencies = motion.frequencies
    first = max(int(frequencies.searchsorted(LOWEST_FREQUENCY)), 1)
    last = int(frequencies.searchsorted(limit))
    if len(motion.channels) < 2 or last - first < MIN_BINS:
        return None
    size = np.linalg.norm(motion.spectrum[:, first:last], axis=1)
    if not size.all():
        return None
    spectrum = motion.spectrum[:, :last] / size[:, None]
    edges = [last]
    while edges[0] / 1.45 >= max(first + MIN_BINS, last / 40):
        edges.insert(0, int(edges[0] / 1.45))
    fits: list[RigidFit] = []
    for edge in edges:
        fit = _fit_band(spectrum[:, first:edge], frequencies[first:edge])
        bent = np.abs(fit.sag) > MAX_SAG
        if (bent & (fit.gain_error < 0.1)).any():
            break
        if not bent[0]:
            fits.append(fit)
    if not fits:
        return None
    best = min(fits, key=lambda fit: float(np.log(fit.gain_error[:-1] + 0.003).mean()))
    return replace(best, gain=best.gain * size / size[-1])


def _fit_band(spectrum: ComplexArray, frequencies: FloatArray) -> RigidFit:
    """Instrumental variables: the lowest channel stands in for the highest, whose noise and whose
    answer to wind would otherwise bias every gain."""
    powers = np.vander(1j * frequencies / frequencies[-1], TERMS, increasing=True).T.copy()
    terms, errors, unexplained = _regress(spectrum, spectrum[0], powers)
    # The lowest channel's own noise inflates its gain. With its neighbour as the instrument,
    # wind deflates it instead: the truth lies between the two.
    other, other_errors, _ = _regress(spectrum[[0, -1]], spectrum[1], powers)
    doubt = np.abs(terms[0, 0] - other[0, 0]) / 2
    terms[:, 0] = (terms[:, 0] + other[:, 0]) / 2
    errors[:, 0] = np.maximum(errors[:, 0], other_errors[:, 0])
    errors[0, 0] = np.hypot(errors[0, 0], doubt / 2)
    gain = np.where(terms[0] == 0, np.finfo(float).eps, terms[0])
    radians = 2 * np.pi * frequencies[-1]
    return RigidFit(
        gain=gain,
        gain_error=errors[0] / np.abs(gain),
        delay=-terms[1] / gain / radians,
        delay_error=errors[1] / np.abs(gain) / radians,
        sag=(terms[2] - terms[4]) / gain,
        unexplained=unexplained,
        edge=float(frequencies[-1]),
    )


def _regress(
    spectrum: ComplexArray, instrument: ComplexArray, powers: ComplexArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """P's terms, (term, channel), the errors of the first two, and the share left unexplained."""
    # Cutting the span out of a longer motion adds a polynomial in s of one degree less.
    cut = powers[:-1] / np.sqrt(powers.shape[1])
    regressors = np.concatenate([powers * spectrum[-1], cut]).view(np.float64)
    instruments = np.concatenate([powers * instrument, cut]).view(np.float64)
    targets = np.ascontiguousarray(spectrum).view(np.float64)
    moments = instruments @ regressors.T
    # The ridge only keeps a pure tone, which fixes no polynomial, from being singular.
    influence = np.linalg.inv(moments + 1e-12 * np.eye(len(moments))) @ instruments
    terms = influence @ targets.T
    squared = (targets - terms.T @ regressors) ** 2
    # A fit hides the error of the bins that it leans on most.
    leverage = (influence * regressors).sum(axis=0).clip(0, 0.9)
    weights = (influence[:2] / (1 - leverage)) ** 2
    variance = weights @ squared.T
    # An error that rests on a few bins is itself unsure (Satterthwaite's degrees of freedom).
    freedom = 3 * variance**2 / (weights**2 @ (squared**2).T + np.finfo(float).tiny)
    errors = np.sqrt(variance) * (1 + 5 / np.maximum(freedom, 1))
    return terms[:TERMS], errors, squared.sum(axis=1) / (targets**2).sum(axis=1)
