"""The newest samples of each channel in SI, so that the live path rarely reads the store."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from storeywatch.domain.frames import join_series
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import NO_SAMPLES, Series

Load = Callable[[str, float, float], Series]
"""A channel's stored samples in [start, end), in SI."""

_ROOM = 1024
"""Samples left free after a channel's last, so that most frames are added without a copy."""


class _Track:
    """One channel. A sample is never overwritten, so a `series` that was handed out stays true."""

    def __init__(self) -> None:
        self.series = NO_SAMPLES
        self._time, self._values = np.empty(0), np.empty(0)
        self._first = self._end = 0

    def add(self, new: Series) -> None:
        end = self._end + len(new.time)
        if end > len(self._time) or new.time[0] - self._time[self._end - 1] <= SAME_SAMPLE_SECONDS:
            new = join_series([self.series, new])
            self._first, self._end, end = 0, 0, len(new.time)
            self._time, self._values = np.empty(end + _ROOM), np.empty(end + _ROOM)
        self._time[self._end : end], self._values[self._end : end] = new.time, new.values
        self._show(self._first, end)

    def prune(self, before: float) -> None:
        if count := int(self.series.time.searchsorted(before)):
            self._show(self._first + count, self._end)

    def _show(self, first: int, end: int) -> None:
        self._first, self._end = first, end
        self.series = Series(self._time[first:end], self._values[first:end])


class Buffer:
    def __init__(self, missed: Mapping[str, float], load: Load) -> None:
        """`missed` is each channel's newest time from before this buffer existed."""
        self._tracks: dict[str, _Track] = {}
        self._missed = dict(missed)
        self._pruned = -math.inf
        self._load = load

    def add(self, name: str, new: Series) -> None:
        if name not in self._tracks:
            self._tracks[name] = _Track()
        self._tracks[name].add(new)

    def held(self, name: str) -> Series:
        track = self._tracks.get(name)
        return track.series if track else NO_SAMPLES

    def covering(self, name: str, start: float, end: float) -> Series:
        """All of a channel's samples in [start, end), and perhaps more."""
        if start >= self._pruned and start > self._missed.get(name, -math.inf):
            return self.held(name)
        if self._pruned == -math.inf and name not in self._missed:
            return self.held(name)
        return self._load(name, start, end)

    def prune(self, before: float) -> None:
        self._pruned = max(self._pruned, before)
        for track in self._tracks.values():
            track.prune(self._pruned)
