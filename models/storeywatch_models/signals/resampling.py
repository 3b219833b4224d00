"""Puts irregular samples on an even grid without dulling the building's higher modes."""

import numpy as np
from scipy import interpolate, linalg, signal

from storeywatch_models.signals.arrays import BoolArray, FloatArray

ON_GRID = 0.1
"""Intervals. Timestamps this near the grid are on it, but for their rounding."""
CROWDED = 0.3
"""Intervals. A spline through two noisy samples closer than this swings wildly."""
HOLE = 2.5
"""Intervals. Between samples further apart a spline is worse than a forecast from both sides."""
FORECAST_ORDER = 24
"""Of the autoregression that fills holes: enough for a dozen modes."""


def usual_interval(time: FloatArray) -> float:
    """The mean interval, s, of two or more sample times, leaving out holes and gaps."""
    intervals = np.diff(time)
    # The median by time spent, so that bursts of close samples do not set the scale.
    ordered = np.sort(intervals)
    ordered = ordered[ordered <= 4 * np.quantile(ordered, 0.9)]
    typical = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    return float(intervals[intervals < 1.75 * typical].mean())


def resample(
    time: FloatArray, values: FloatArray, grid: FloatArray, derivative: int = 0
) -> FloatArray:
    """`values` (sample,) at `time`, or a derivative of them, on the even `grid` inside `time`.

    Linear interpolation would take 6% from a mode at an eighth of the rate; a quintic spline
    takes less than 0.01%.
    """
    step = (grid[-1] - grid[0]) / (len(grid) - 1)
    first = time.searchsorted(grid[0] - ON_GRID * step)
    near = slice(first, first + len(grid))
    on_grid = len(time[near]) == len(grid) and np.abs(time[near] - grid).max() < ON_GRID * step
    if on_grid and not derivative:
        return values[near]
    time, grid = time - grid[0], np.arange(len(grid)) * step
    interval = usual_interval(time)
    apart = np.diff(time, prepend=-np.inf) > CROWDED * interval
    time, values = time[apart], values[apart]
    if np.diff(time).max(initial=0.0) > HOLE * interval or interval < 0.8 * step:
        time, values = _evened(time, values, interval)
    if interval < 0.8 * step:
        against_aliasing = signal.firwin(2 * round(16 * step / interval) + 1, 0.9 * interval / step)
        offset = values.mean()
        values = signal.oaconvolve(values - offset, against_aliasing, "same") + offset
    return _spline(time, values, grid, derivative)


def _spline(time: FloatArray, values: FloatArray, at: FloatArray, derivative: int) -> FloatArray:
    spline = interpolate.make_interp_spline(time, values, k=min(5, len(time) - 1))
    return np.asarray(spline(at.clip(time[0], time[-1]), derivative))


def _evened(time: FloatArray, values: FloatArray, interval: float) -> tuple[FloatArray, FloatArray]:
    """Times and values at about the channel's own interval, with its holes filled."""
    even = np.linspace(time[0], time[-1], round((time[-1] - time[0]) / interval) + 1)
    after = time.searchsorted(even).clip(1, len(time) - 1)
    earlier, later = time[after - 1], time[after]
    clear = np.minimum(even - earlier, later - even) > CROWDED * interval
    missing = clear & (later - earlier > HOLE * interval)
    filled = _spline(time, values, even, 0)
    filled[missing] = np.interp(even[missing], time, values)
    if missing.any() and len(even) > 10 * FORECAST_ORDER and values.std() > 0:
        for _ in range(2):
            filled = _forecast(filled, missing)
    return even, filled


def _forecast(values: FloatArray, missing: BoolArray) -> FloatArray:
    """`values` with the missing ones set so as to surprise its own autoregression least."""
    offset = values.mean()
    centred = values - offset
    lags = range(FORECAST_ORDER + 1)
    covariance = np.array([centred[lag:] @ centred[: len(centred) - lag] for lag in lags])
    covariance[0] *= 1 + 1e-9
    whitener = np.r_[1.0, -linalg.solve_toeplitz(covariance[:-1], covariance[1:])]
    precision = np.correlate(whitener, whitener, "full")
    pull = np.convolve(np.where(missing, 0.0, centred), precision, "same")
    places = np.flatnonzero(missing)
    by_lag = np.r_[precision[FORECAST_ORDER:], 0.0]
    bands = np.zeros((min(len(places), FORECAST_ORDER + 1), len(places)))
    for row, band in enumerate(bands):
        apart = places[row:] - places[: len(places) - row]
        band[: len(apart)] = by_lag[apart.clip(max=FORECAST_ORDER + 1)]
    factor = linalg.cholesky_banded(bands, lower=True)
    centred[places] = -linalg.cho_solve_banded((factor, True), pull[places])
    return np.asarray(centred + offset)
