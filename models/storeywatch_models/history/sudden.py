"""A loss of stiffness within minutes, judged against the building's own last hour.

All figures are softenings: the fall of log stiffness, which is twice that of log frequency.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from storeywatch_models.history.cells import DAY, YEAR
from storeywatch_models.signals.arrays import FloatArray

HOUR = 3600.0
FALSE_ALARMS = 1 / 100
"""A year, from the errors of measurement."""
CERTAIN = float(stats.norm.isf(FALSE_ALARMS * 600 / YEAR / 3))
"""Standard errors, 5.3: every ten minutes bring a new sample of each of three directions."""

_WEATHER = 0.02
"""The most that weather softens a building in an hour, and it grows with the root of the time.
Frequencies that swing by 4% either way within each day change this fast."""
_LEAST_ERROR = 0.002
"""Of one mode: how far real modes move from one half hour to the next, however well measured."""
_RECOVERY = 3 * DAY
"""s after shaking by which a softening must have passed, to be harmless."""


@dataclass(frozen=True)
class Softening:
    size: float
    error: float

    @property
    def least(self) -> float:
        return self.size - CERTAIN * self.error


def reference_of(earlier: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each (mode,): the median of softenings, (time, mode), and their scatter; NaN if none."""
    ordered, count = np.sort(earlier, axis=0), np.sum(~np.isnan(earlier), axis=0).clip(1)
    places = np.arange(earlier.shape[1])
    middle = (ordered[(count - 1) // 2, places] + ordered[count // 2, places]) / 2
    deviations = np.sort(np.abs(earlier - middle), axis=0)
    return middle, 1.48 * deviations[count // 2, places]


def shared(softenings: FloatArray, errors: FloatArray) -> Softening | None:
    """What modes have in common, from each one's softening and error, (mode,); NaN if unseen.

    The error grows as they disagree (Birge's ratio), so one mistracked mode proves nothing.
    """
    seen = ~np.isnan(softenings)
    if not seen.any():
        return None
    values, weights = softenings[seen], 1 / (errors[seen] ** 2 + _LEAST_ERROR**2)
    size = float(weights @ values / weights.sum())
    misfit = weights @ (values - size) ** 2 / max(len(values) - 1, 1)
    return Softening(size, float(np.sqrt(max(misfit, 1.0) / weights.sum())))


def least_in_a_storey(softenings: FloatArray, errors: FloatArray) -> Softening | None:
    """As `shared`, or what the second most fallen mode shows, if that proves more.

    A local loss moves each mode its own way, and none by more than its storey (Rayleigh).
    """
    seen = ~np.isnan(softenings)
    each = map(Softening, softenings[seen].tolist(), np.hypot(errors[seen], _LEAST_ERROR).tolist())
    second = sorted(each, key=lambda one: one.least)[-2:-1]
    found = filter(None, [shared(softenings, errors), *second])
    return max(found, key=lambda one: one.least, default=None)


def by_weather(seconds: float) -> float:
    return _WEATHER * float(np.sqrt(max(seconds, 0.0) / HOUR))


def lasting(now: Softening, age: float, then: float, age_then: float) -> float:
    """The least that will remain, `age` s after shaking, of a softening that was `then` before.

    Concrete and masonry recover with the logarithm of time.
    """
    ahead = np.log(_RECOVERY / age) / np.log(age / age_then)
    error = now.error * np.hypot(1 + ahead, ahead)
    return float(now.size - ahead * max(then - now.size, 0.0) - error)
