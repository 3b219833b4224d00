"""The softening that a healthy building's modes share at each time of the year and the day."""

from collections.abc import Sequence

import numpy as np

from storeywatch_models.history.cells import CELL, DAY, YEAR, harmonics, medians, regress
from storeywatch_models.signals.arrays import BoolArray, FloatArray

MONTHS = 12
TERMS = 9
"""The level, two harmonics of the year and one of the day, the temperature, and frost."""

_SPREADS = np.array([0.2, 0.06, 0.06, 0.02, 0.02, 0.02, 0.02, 0.005, 0.01])
"""Of each term's softening before anything is learnt; the last two are for one °C."""
_NOISE = 0.02
"""Of one cell's softening about its season."""
_MILD = 15.0
"""°C at which the temperature adds nothing."""


def month_of(time: FloatArray) -> FloatArray:
    """The twelfth of the year, from 0. It is the calendar's month to within two days."""
    return np.floor(time / YEAR % 1 * MONTHS)


def months_seen(time: FloatArray) -> list[int]:
    return [int(month) for month in np.unique(month_of(time))]


def season_terms(time: FloatArray, temperature: FloatArray | None) -> FloatArray:
    """(time, TERMS). Beside a thermometer, the harmonics stand for the building's thermal lag."""
    degrees = np.full(len(time), _MILD) if temperature is None else temperature
    calendar = [harmonics(time, period) for period in (YEAR, YEAR / 2, DAY)]
    return np.column_stack([np.ones(len(time)), *calendar, degrees - _MILD, degrees.clip(max=0)])


def fit_seasons(
    time: FloatArray,
    softenings: FloatArray,
    groups: Sequence[BoolArray],
    temperature: FloatArray | None,
) -> tuple[FloatArray, float]:
    """The coefficients of each group of modes, (group, TERMS), and the greatest standard deviation
    of what they leave in a new year. `softenings` is (time, mode), with NaN where one is missing.
    """
    cell = np.floor(time / CELL)
    terms, values = medians(cell, season_terms(time, temperature)), medians(cell, softenings)
    known = ~np.isnan(values) & ~np.isnan(terms).any(axis=1, keepdims=True)
    fits = np.array(
        [regress(terms[k], _SPREADS, v[k], _NOISE) for v, k in zip(values.T, known.T, strict=True)]
    )
    left = np.ma.array(values - terms @ fits.T, mask=~known)
    samples = len(np.unique(time // (7 * DAY)))
    # Akaike's final prediction error: a fit flatters the weeks that it has seen.
    flattery = np.sqrt((samples + TERMS) / max(samples - TERMS, 1))
    spread = max(float(np.sqrt(np.mean(left[:, group].mean(axis=1) ** 2))) for group in groups)
    return np.array([fits[group].mean(axis=0) for group in groups]), float(spread * flattery)
