"""Puts one channel's samples on another's times, in the same way in training and in the stream."""

import numpy as np

from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Series
from storeywatch_models.signals.arrays import FloatArray

MAX_GAP = 0.25
"""s. Samples further apart than this say nothing about a building's motion between them."""


def align(series: Series, time: FloatArray) -> FloatArray:
    """`series` at `time`, (sample,), linear between its samples; NaN in a gap or outside it."""
    if not len(series) or not len(time):
        return np.full(len(time), np.nan)
    first = int(series.time.searchsorted(time[0]))
    rows = slice(first, first + len(time))
    if series.time[rows].tobytes() == time.tobytes():
        return series.values[rows]
    after = series.time.searchsorted(time - SAME_SAMPLE_SECONDS).clip(max=len(series) - 1)
    later, earlier = series.time[after], series.time[np.maximum(after - 1, 0)]
    bridged = (earlier < time) & (time < later) & (later - earlier <= MAX_GAP)
    values = np.where(bridged, np.interp(time, series.time, series.values), np.nan)
    return np.where(np.abs(later - time) <= SAME_SAMPLE_SECONDS, series.values[after], values)
