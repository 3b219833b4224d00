"""The newest samples of each channel in SI, so that the live path rarely reads the store."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from storeywatch.domain.frames import join_series
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import NO_SAMPLES, Series

Load = Callable[[str, float, float], Series]
"""A channel's stored samples in [start, end), in SI."""


class Buffer:
    def __init__(self, missed: Mapping[str, float], load: Load) -> None:
        """`missed` is each channel's newest time from before this buffer existed."""
        self._series: dict[str, Series] = {}
        self._missed = dict(missed)
        self._pruned = -math.inf
        self._load = load

    def add(self, name: str, new: Series) -> None:
        held = self.held(name)
        if len(held) and new.time[0] - held.time[-1] > SAME_SAMPLE_SECONDS:
            time = np.concatenate((held.time, new.time))
            self._series[name] = Series(time, np.concatenate((held.values, new.values)))
        else:
            self._series[name] = join_series([held, new])

    def held(self, name: str) -> Series:
        return self._series.get(name, NO_SAMPLES)

    def covering(self, name: str, start: float, end: float) -> Series:
        """All of a channel's samples in [start, end), and perhaps more."""
        if start >= self._pruned and start > self._missed.get(name, -math.inf):
            return self.held(name)
        if self._pruned == -math.inf and name not in self._missed:
            return self.held(name)
        return self._load(name, start, end)

    def prune(self, before: float) -> None:
        self._pruned = max(self._pruned, before)
        for name, series in self._series.items():
            if first := int(series.time.searchsorted(self._pruned)):
                self._series[name] = Series(series.time[first:], series.values[first:])
