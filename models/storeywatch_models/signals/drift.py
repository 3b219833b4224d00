"""Drift from the twice-integrated motion of two levels.

Integration magnifies slow errors, so slow motion has to be filtered out. But well below the first
mode an elastic storey's drift is proportional to its shear, which accelerometers give with no
integration. So the part of the drift that follows the shear is kept whole, and only the rest is
filtered. What that takes from a storey that yields is restored by `permanent_set`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft, interpolate, linalg, signal

from storeywatch_models.signals.arrays import FloatArray

CORNER = 1 / 3
"""The corner over the first mode's frequency. The filter then takes under 0.1% of that mode."""
_LOWEST_CORNER = 0.03
"""Hz; lower still for the tallest buildings, so that some bands hold no sway."""
_EXPLAINED = 0.9
"""Sensor errors are proven if they explain this share of two levels' slow difference."""
GAIN_ERROR, _USUAL_SKEW = 0.015, 0.002
"""One standard deviation between two sound sensors: of gain or of angle in radians, and in s."""
_INDEPENDENT = 10
"""Degrees of freedom of the slow band: twice its width, 1 Hz, times 5 s of strong motion."""
_PROVEN = 3.0
"""Standard errors."""
_MOST_GAIN_ERROR = 0.1
_MOST_SKEW = 0.02
"""s. Up to these, two sensors differ by their tolerances; beyond them, one is faulty."""
_AGAINST_SHEAR = -0.7
"""A correlation of drift with shear. A real storey's is near +1."""


@dataclass(frozen=True)
class DriftHistory:
    drift: FloatArray
    """(time,), m."""
    corner: float | None = None
    """Hz; None if nothing was filtered."""
    error: float = 0.0
    """m: how much of the peak noise, a knock or a tilt of one sensor may have made."""
    mismatched: bool = False
    """The two sensors differ in gain, sign or clock by more than can be trimmed."""
    backwards: bool = False
    """The drift opposes the shear, as when two sensors are swapped."""
    lead: float = 0.0
    """s by which the upper sensor's clock is proven to be ahead of the lower one's."""


def high_passed(values: FloatArray, rate: float, corner: float) -> FloatArray:
    """`values`, (time, ...), through a zero-phase filter, however they trend, start and end."""
    return np.asarray(fft.idct(_passed_terms(values, rate, corner), axis=0))


def _passed_terms(values: FloatArray, rate: float, corner: float) -> FloatArray:
    """The cosine terms, (term, ...), of `high_passed`."""
    count = len(values)
    # The cosine transform mirrors the ends, where a trend would leave a kink: remove it first.
    trend = _trend(count, max(2, int(count / rate * corner)))
    terms = fft.dct(values - trend(values), axis=0, overwrite_x=True)
    return np.asarray((terms.T * _gains(count, corner / rate)).T)


@lru_cache(maxsize=32)
def _gains(count: int, corner: float) -> FloatArray:
    """Of each cosine term. `corner` is in cycles a sample."""
    power = (np.arange(count) / (2 * count * corner)) ** 8
    return np.asarray(power / (1 + power))


@lru_cache(maxsize=32)
def _trend(count: int, knots: int) -> Callable[[FloatArray], FloatArray]:
    """The least-squares fit of a cubic spline to values, (time, ...).

    Every storey of an event is filtered at the same few corners.
    """
    places = np.pad(np.linspace(0, count - 1, knots), 3, "edge")
    splines = interpolate.BSpline.design_matrix(np.arange(count, dtype=float), places, 3, True)
    transposed = splines.T.tocsr()
    normal = transposed @ splines
    bands = np.array([np.pad(normal.diagonal(row), (0, row)) for row in range(4)])
    factor = linalg.cholesky_banded(bands, lower=True), True
    return lambda values: splines @ linalg.cho_solve_banded(factor, transposed @ values)


def recover_drift(
    difference: FloatArray,
    rate: float,
    frequency: float,
    *,
    lower: FloatArray | None = None,
    carried: FloatArray | None = None,
    across: FloatArray | None = None,
) -> DriftHistory:
    """The drift in `difference`: the upper level's integrated displacement less the lower one's.

    `frequency` is roughly the first mode's, in Hz. `lower` is the lower level's absolute
    displacement, and `carried` that of the centre of the mass which the storey carries.
    `across` is the ground's at right angles. All are (time,) in m at `rate` Hz, and may hold any
    quadratic trend.
    """
    elastic = np.zeros(len(difference))
    lead, mismatched, backwards = 0.0, False, False
    if carried is not None:
        shear = -np.pad(np.diff(carried, 2), 1, "edge") * rate**2
        if lower is not None:
            ground = [lower] if across is None else [lower, across]
            false, lead, mismatched = _sensor_mismatch(difference, ground, shear, rate, frequency)
            difference = difference - false
            mismatched = mismatched or _is_delayed(difference + lower, lower, rate, frequency)
        pair = np.column_stack([difference, shear])
        sway, force = _band(pair, rate, CORNER * frequency, 1.2 * frequency).T
        backwards = _correlation(sway, force) < _AGAINST_SHEAR
        if force.any():
            flexibility = max(0.0, sway @ force / (force @ force))
            elastic = flexibility * high_passed(shear, rate, min(0.1, frequency / 10))
    rest, corner = difference - elastic, CORNER * frequency
    drift = elastic + high_passed(rest, rate, corner)
    return DriftHistory(drift, corner, _error(rest, rate, corner), mismatched, backwards, lead)


def _band(values: FloatArray, rate: float, low: float, high: float) -> FloatArray:
    """Cosine terms, (term, column), from `low` to `high` Hz, weighted as velocities."""
    terms = _passed_terms(values, rate, low)
    frequencies = np.arange(len(values)) * rate / (2 * len(values))
    within = (low < frequencies) & (frequencies < high)
    return np.asarray(terms[within] * frequencies[within, None])


def _correlation(first: FloatArray, second: FloatArray) -> float:
    size = float(np.linalg.norm(first) * np.linalg.norm(second))
    return float(first @ second) / size if size else 0.0


def _sensor_mismatch(
    difference: FloatArray,
    ground: list[FloatArray],
    shear: FloatArray,
    rate: float,
    frequency: float,
) -> tuple[FloatArray, float, bool]:
    """The false drift from unequal gains, axes and clocks; `DriftHistory.lead`; and whether the
    sensors differ by too much to trim.

    Well below the first mode both levels move with the `ground`, along and across, so whatever
    part of their difference follows that motion, or its velocity, comes from the sensors. Unless
    that explains nearly all, the fit is drawn towards zero as far as its own scatter warrants.
    """
    causes = np.column_stack([np.gradient(ground[0], edge_order=2) * rate, *ground])
    forces = np.column_stack([shear, np.gradient(shear) * rate])  # the second is for damping
    slow = _band(np.column_stack([difference, forces, causes]), rate, frequency / 10, frequency / 2)
    nothing = np.zeros(len(difference))
    if len(slow) < 16 or abs(_correlation(slow[:, 0] + slow[:, 4], slow[:, 4])) < _EXPLAINED:
        return nothing, 0.0, False
    storey, others = slow[:, 1:3], np.delete(slow, [1, 2], axis=1)
    inelastic = others - storey @ np.linalg.lstsq(storey, others)[0]
    drift, leaks = inelastic[:, 0], inelastic[:, 1:]
    fitted = np.linalg.lstsq(leaks, drift)[0]
    left = float(np.sum((drift - leaks @ fitted) ** 2))
    usual = np.array([_USUAL_SKEW, *[GAIN_ERROR] * len(ground)])
    if left < (1 - _EXPLAINED) * drift @ drift:
        if abs(fitted[1]) > _MOST_GAIN_ERROR or abs(fitted[0]) > _MOST_SKEW:
            return nothing, 0.0, True
        usual[:2] = np.maximum(usual, np.abs(fitted))[:2]
    # A storey that slips delays the floor above it. Only a clock can put that floor ahead.
    scatter = np.sqrt(left / _INDEPENDENT * np.linalg.pinv(leaks.T @ leaks)[0, 0])
    lead = float(fitted[0]) if fitted[0] > max(_PROVEN * scatter, _USUAL_SKEW) else 0.0
    usual[0] = max(usual[0], lead)
    normal = leaks.T @ leaks + np.diag(left / _INDEPENDENT / usual**2)
    return causes @ np.linalg.lstsq(normal, leaks.T @ drift)[0], lead, False


def _is_delayed(upper: FloatArray, lower: FloatArray, rate: float, frequency: float) -> bool:
    """Whether one level's slow motion is the other's, but too early or late for a fit to show."""
    pair = np.column_stack([upper, lower])
    slow = _passed_terms(pair, rate, frequency / 10) - _passed_terms(pair, rate, frequency / 3)
    ours, theirs = np.diff(fft.idct(slow, axis=0), axis=0).T
    size = np.linalg.norm(ours) * np.linalg.norm(theirs)
    mismatch = size - signal.correlate(ours, theirs)
    lag = abs(int(mismatch.argmin()) - (len(ours) - 1)) / rate
    return bool(lag > _MOST_SKEW and mismatch.min() < (1 - _EXPLAINED) * mismatch[len(ours) - 1])


def _error(values: FloatArray, rate: float, corner: float) -> float:
    """m: the most of `values` above the `corner`, Hz, that may be error.

    Noise, knocks and tilt all grow at least as fast as the period, and real drift does not. So
    the slower bands, taken as pure error, bound the error of the faster ones.
    """
    step = max(1, int(rate / (20 * corner)))
    lowest = max(min(_LOWEST_CORNER, corner / 8), 1.5 * rate / len(values))
    count = max(3, int(2 * np.log2(corner / lowest)) + 1)
    corners = corner * 2.0 ** (np.arange(-count + 1, 3) / 2)
    passed = np.array([high_passed(values[::step], rate / step, one) for one in corners])
    # The peak in each octave times its frequency: the same in all of them for a knock.
    sizes = np.abs(passed[:-2] - passed[2:]).max(axis=1) * corners[:-2]
    # An octave holds half of what a knock adds above its lower edge.
    return 2 * float(np.maximum(sizes[:-1], sizes[1:]).min()) / corner
