"""Drift from the twice-integrated motion of two levels.

Integration magnifies slow errors, so slow motion has to be filtered out. But well below the first
mode an elastic storey's drift is proportional to its shear, which accelerometers give with no
integration. So the part of the drift that follows the shear is kept whole, and only the rest is
filtered, at the corner where it rises out of the errors.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, interpolate

from storeywatch_models.arrays import FloatArray

_HIGHEST_CORNER = 1 / 3
"""Of the first mode's frequency: the filter then takes under 0.1% of that mode."""
_LOWEST_CORNER = 0.03
"""Hz. Slower than any building sways."""
_ABOVE_ERROR = 2.0
"""A band this many times greater than the bound on its error is motion."""
_EXPLAINED = 0.9
"""Of the slow difference between two levels. A yielding storey's is not explained so well."""
_MOST_GAIN_ERROR = 0.1
_MOST_SKEW = 0.02
"""s. Up to these, two sensors differ by their tolerances; beyond them, one is faulty."""
_AGAINST_SHEAR = -0.7
"""A correlation of drift with shear. A real storey's is near +1."""


@dataclass(frozen=True)
class DriftHistory:
    drift: FloatArray
    """(time,), m."""
    corner: float
    """Hz."""
    mismatched: bool
    """The two sensors differ in gain, sign or clock by more than can be trimmed."""
    backwards: bool
    """The drift opposes the shear, as when two sensors are swapped."""


def high_passed(values: FloatArray, rate: float, corner: float) -> FloatArray:
    """`values`, (time, ...), through a zero-phase filter, however they trend, start and end."""
    count = len(values)
    # The cosine transform mirrors the ends, where a trend would leave a kink: remove it first.
    knots = np.linspace(0, count - 1, max(2, int(count / rate * corner)))
    samples = np.arange(count, dtype=float)
    trend = interpolate.make_lsq_spline(samples, values, np.pad(knots, 3, "edge"), method="norm-eq")
    terms = fft.dct(values - trend(samples), axis=0)
    power = (np.arange(count) * rate / (2 * count * corner)) ** 8
    return np.asarray(fft.idct((terms.T * power / (1 + power)).T, axis=0))


def recover_drift(
    difference: FloatArray,
    rate: float,
    frequency: float,
    *,
    lower: FloatArray | None = None,
    carried: FloatArray | None = None,
) -> DriftHistory:
    """The drift in `difference`: the upper level's integrated displacement less the lower one's.

    `frequency` is roughly the first mode's, in Hz. `lower` is the lower level's absolute
    displacement, and `carried` that of the centre of the mass which the storey carries. All
    are (time,) in m at `rate` Hz, and may hold any quadratic trend.
    """
    elastic = np.zeros(len(difference))
    mismatched = backwards = False
    if carried is not None:
        shear = -np.pad(np.diff(carried, 2), 1, "edge") * rate**2
        if lower is not None:
            error, mismatched = _sensor_mismatch(difference, lower, shear, rate, frequency)
            difference = difference - error
        pair = np.column_stack([difference, shear])
        sway, force = _band(pair, rate, _HIGHEST_CORNER * frequency, 1.2 * frequency).T
        backwards = _correlation(sway, force) < _AGAINST_SHEAR
        if force.any():
            flexibility = max(0.0, sway @ force / (force @ force))
            elastic = flexibility * high_passed(shear, rate, min(0.1, frequency / 10))
    rest = difference - elastic
    corner = _corner(rest, rate, _HIGHEST_CORNER * frequency)
    return DriftHistory(elastic + high_passed(rest, rate, corner), corner, mismatched, backwards)


def _band(values: FloatArray, rate: float, low: float, high: float) -> FloatArray:
    """Cosine terms, (term, column), from `low` to `high` Hz, weighted as velocities."""
    terms = fft.dct(high_passed(values, rate, low), axis=0)
    frequencies = np.arange(len(values)) * rate / (2 * len(values))
    return np.asarray((terms * frequencies[:, None])[(low < frequencies) & (frequencies < high)])


def _correlation(first: FloatArray, second: FloatArray) -> float:
    size = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / size if size else 0.0


def _sensor_mismatch(
    difference: FloatArray, lower: FloatArray, shear: FloatArray, rate: float, frequency: float
) -> tuple[FloatArray, bool]:
    """The false drift that unequal gains and clocks add, and whether it is too great to trim.

    Well below the first mode both levels move with the ground, so whatever part of their
    difference follows that motion, or its velocity, comes from the sensors.
    """
    causes = np.column_stack([lower, np.gradient(lower, edge_order=2) * rate])
    slow = _band(np.column_stack([difference, shear, causes]), rate, frequency / 10, frequency / 2)
    nothing = np.zeros(len(difference))
    if len(slow) < 10 or abs(_correlation(slow[:, 0] + slow[:, 2], slow[:, 2])) < _EXPLAINED:
        return nothing, False
    elastic = np.linalg.lstsq(slow[:, 1:2], slow[:, 0])[0]
    fitted = np.linalg.lstsq(slow[:, 1:], slow[:, 0])[0]
    unexplained = np.sum((slow[:, 0] - slow[:, 1:] @ fitted) ** 2)
    if unexplained >= (1 - _EXPLAINED) * np.sum((slow[:, 0] - slow[:, 1:2] @ elastic) ** 2):
        return nothing, False
    if abs(fitted[1]) > _MOST_GAIN_ERROR or abs(fitted[2]) > _MOST_SKEW:
        return nothing, True
    return causes @ fitted[1:], False


def _corner(values: FloatArray, rate: float, highest: float) -> float:
    """Hz: just below the slowest band that holds more than the errors of integration.

    Noise, glitches and tilt all grow at least as fast as the period, and real drift does not. So
    the slowest bands, taken as pure error, bound the error of the faster ones.
    """
    step = max(1, int(rate / (20 * highest)))
    lowest = max(_LOWEST_CORNER, 1.5 * rate / len(values))
    count = int(2 * np.log2(highest / lowest)) + 1
    if count < 3:
        return highest
    corners = highest * 2.0 ** (np.arange(-count + 1, 3) / 2)
    passed = np.array([high_passed(values[::step], rate / step, corner) for corner in corners])
    octaves = np.abs(passed[:-2] - passed[2:]).max(axis=1) * corners[:-2]
    real = np.flatnonzero(octaves > _ABOVE_ERROR * octaves[:2].max())
    return float(corners[real[0] - 1]) if len(real) else highest
