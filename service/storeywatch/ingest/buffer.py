"""The newest samples in SI, so that the live path rarely reads the store.

Channels that share their times are held together, so that a frame is handled as one array.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np

from storeywatch.domain.frames import Frame, join_series, whole_frames
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Record

Load = Callable[[float, float], Record]
"""The stored samples in [start, end), in SI."""

_ROOM = 1024
"""Rows left free after a track's last, so that most frames are added without a copy."""


class Track:
    """Channels with no missing value. None is overwritten, so what was handed out stays true."""

    def __init__(self, frame: Frame) -> None:
        self.names = frame.names
        self._time, self._values = frame.time, frame.values
        self._first, self._end = 0, len(frame.time)

    def between(self, start: float = -math.inf, end: float = math.inf) -> Frame:
        """The samples in [start, end)."""
        held = self._time[self._first : self._end]
        first, last = (held.searchsorted((start, end)) + self._first).tolist()
        return Frame(self._time[first:last], self.names, self._values[:, first:last])

    def extend(self, frame: Frame) -> bool:
        """False unless the frame has these channels, and follows their samples."""
        newest = self._time[self._end - 1]
        if frame.names != self.names or frame.time[0] - newest <= SAME_SAMPLE_SECONDS:
            return False
        if self._end + len(frame.time) > len(self._time):
            held = self.between()
            self._first, self._end = 0, len(held.time)
            size = self._end + len(frame.time) + max(_ROOM, self._end // 2)
            self._time, self._values = np.empty(size), np.empty((len(self.names), size))
            self._time[: self._end], self._values[:, : self._end] = held.time, held.values
        rows = slice(self._end, self._end + len(frame.time))
        self._time[rows], self._values[:, rows], self._end = frame.time, frame.values, rows.stop
        return True

    def prune(self, before: float) -> None:
        self._first += int(self._time[self._first : self._end].searchsorted(before))


Tracks = Mapping[str, Track]
"""The track that holds each channel."""


class Buffer:
    def __init__(self, missed: float, load: Load) -> None:
        """`missed` is the newest sample time from before this buffer existed."""
        self.tracks: dict[str, Track] = {}
        self._pruned = -math.inf
        self._missed = missed
        self._load = load

    def add(self, frame: Frame) -> None:
        """The frame has no missing value."""
        track = self.tracks.get(frame.names[0])
        if track and track.extend(frame):
            return
        joined = dict(frame.series())
        for track in {self.tracks[name] for name in frame.names if name in self.tracks}:
            others = {}
            for name, series in track.between().series():
                if name in joined:
                    joined[name] = join_series([series, joined[name]])
                else:
                    others[name] = series
            for name in track.names:
                del self.tracks[name]
            self.tracks |= _tracks(Record(others))
        self.tracks |= _tracks(Record(joined))

    def covering(self, start: float, end: float) -> Tracks:
        """All samples in [start, end), and perhaps more."""
        if start >= self._pruned and (start > self._missed or self._missed == -math.inf):
            return self.tracks
        return _tracks(self._load(start, end))

    def prune(self, before: float) -> None:
        self._pruned = max(self._pruned, before)
        for track in set(self.tracks.values()):
            track.prune(self._pruned)


def _tracks(record: Record) -> dict[str, Track]:
    tracks = [Track(frame) for frame in whole_frames(record.channels.items())]
    return {name: track for track in tracks for name in track.names}
