"""A history reduced to six-hour medians, with the terms that may explain them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, signal

from storeywatch_models.signals.arrays import BoolArray, FloatArray

DAY = 86_400.0
YEAR = 365.2425 * DAY
CELL = DAY / 4
"""s. Long enough for a median to shed mistracked modes, and short enough to follow the day."""
LEVEL, SLOPE = 0, 1
"""The places of the first two terms: 1, and the time in years."""

_LAGS = (DAY / 8, DAY / 2, 3 * DAY)
"""s: thermal time constants, from cladding to a thick wall. Mixed, they give any between."""
_LAG_STEP = DAY / 48
_FROST = 3.0
"""°C below zero that count as one unit of frost, which stiffens far more than cold does."""
_LEVEL, _YEARLY, _HALF_YEARLY, _DAILY, _WEATHER = 0.1, 0.03, 0.01, 0.01, 0.02
"""Of log frequency: the standard deviation of each term's effect before anything is learnt.
Buildings' frequencies swing by up to 4% either way over a year, and by less over a day."""


@dataclass(frozen=True)
class Cells:
    time: FloatArray
    """(cell,), s: the mean time of its rows."""
    first: FloatArray
    last: FloatArray
    """(cell,), s: the times of its first and last rows."""
    values: FloatArray
    """(cell, mode): median log frequency less that of the first cells; NaN if it was not seen."""
    counts: FloatArray
    """(cell, mode): the rows behind each value, as a mean would need to be as good as it."""
    scatter: FloatArray
    """(cell, mode): the variance of one row within the cell; NaN with only one."""
    terms: FloatArray
    """(cell, term): the level, the time, the calendar and the weather; NaN without weather."""
    spreads: FloatArray
    """(term,): the prior standard deviation of each term's coefficient."""
    origin: FloatArray
    """(mode,), Hz: the frequency at which a value is zero."""

    def __len__(self) -> int:
        return len(self.time)

    def select(self, rows: slice | BoolArray) -> Self:
        names = "time", "first", "last", "values", "counts", "scatter", "terms"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})


def harmonics(time: FloatArray, period: float) -> FloatArray:
    """(time, 2): the cosine and sine of that period."""
    phase = 2 * np.pi * time / period
    return np.stack([np.cos(phase), np.sin(phase)], axis=-1)


def medians(group: FloatArray, values: FloatArray) -> FloatArray:
    """(group, column): of `values`, (row, column), by `group`, (row,), which must not fall."""
    starts = np.flatnonzero(np.diff(group, prepend=-np.inf))
    found = np.empty((len(starts), values.shape[1]))
    for at, column in enumerate(values.T if len(starts) else ()):
        ordered = column[np.lexsort((column, group))]  # NaN sorts last within its group
        count = np.add.reduceat(~np.isnan(column), starts).clip(1)
        found[:, at] = (ordered[starts + (count - 1) // 2] + ordered[starts + count // 2]) / 2
    return found


def cells_of(
    time: FloatArray,
    frequencies: FloatArray,
    weather: FloatArray,
    is_temperature: BoolArray,
    learn_until: float,
) -> Cells:
    """`time`, (row,), must not fall. `frequencies`, (row, mode), in Hz, and `weather`,
    (row, column), have NaN for what is missing. Each column needs a value before `learn_until`.
    """
    learning = time < learn_until
    origin = np.nanmedian(frequencies[learning], axis=0)
    effects = [
        term
        for column, thermal in zip(weather.T, is_temperature, strict=True)
        for term in _weather_terms(time, column, learning, bool(thermal))
    ]
    calendar = [harmonics(time, period) for period in (YEAR, YEAR / 2, DAY, DAY / 2)]
    terms = np.column_stack([np.ones(len(time)), (time - time[0]) / YEAR, *calendar, *effects])
    spreads = np.repeat(
        [_LEVEL, 0.0, _YEARLY, _HALF_YEARLY, _DAILY, _WEATHER], [1, 1, 2, 2, 4, len(effects)]
    )
    seen = ~np.isnan(frequencies).all(axis=1)
    time, logs, terms = time[seen], np.log(frequencies[seen] / origin), terms[seen]
    cell = np.floor(time / CELL)
    starts = np.flatnonzero(np.diff(cell, prepend=-np.inf))
    rows = np.diff(starts, append=len(time))
    counts = np.add.reduceat(~np.isnan(logs), starts).astype(float)
    values = medians(cell, logs)
    squares = np.add.reduceat(np.nan_to_num(logs - np.repeat(values, rows, axis=0)) ** 2, starts)
    return Cells(
        time=np.add.reduceat(time, starts) / rows,
        first=time[starts],
        last=time[starts + rows - 1],
        values=values,
        counts=np.where(counts > 2, np.maximum(2 / np.pi * counts, 2), counts),
        scatter=squares / np.where(counts > 1, counts - 1, np.nan),
        terms=np.add.reduceat(terms, starts) / rows[:, None],
        spreads=spreads,
        origin=origin,
    )


def _weather_terms(
    time: FloatArray, readings: FloatArray, learning: BoolArray, thermal: bool
) -> list[FloatArray]:
    """Each (row,), of about unit size, and NaN where the last reading is over a cell old."""
    read = ~np.isnan(readings)
    newest = np.maximum.accumulate(np.where(read, np.arange(len(time)), read.argmax()))
    held = readings[newest]
    stale = np.where(np.abs(time - time[newest]) > CELL, np.nan, 0.0)
    middle, size = np.nanmean(readings[learning]), np.nanstd(readings[learning]) or 1.0
    lagged = [_lagged(time, held, lag) for lag in (_LAGS if thermal else _LAGS[-1:])]
    terms = [(one - middle) / size for one in (held, *lagged)]
    if thermal:
        terms += [np.minimum(one, 0.0) / _FROST for one in lagged[1:]]
    return [term + stale for term in terms]


def _lagged(time: FloatArray, values: FloatArray, lag: float) -> FloatArray:
    """(row,): what a body with that time constant makes of the values, from earlier rows alone."""
    # A gap is shortened to the time in which the body forgets all that came before it.
    steps = np.minimum(np.diff(time, prepend=time[0]), 5 * lag)
    place = np.cumsum(steps) / _LAG_STEP
    even = np.interp(np.arange(int(place[-1]) + 1), place, values) - values[0]
    kept = np.exp(-_LAG_STEP / lag)
    return np.asarray(signal.lfilter([1 - kept], [1, -kept], even)[place.astype(int)] + values[0])


def regress(terms: FloatArray, spreads: FloatArray, values: FloatArray, noise: float) -> FloatArray:
    """(term,): the likeliest coefficients for `values`, (row,), whose errors are about `noise`."""
    scaled = terms * spreads
    normal = scaled.T @ scaled + noise**2 * np.eye(len(spreads))
    return np.asarray(spreads * linalg.solve(normal, scaled.T @ values, assume_a="pos"))
