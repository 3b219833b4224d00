"""Decides which windows to assess, and when."""

import bisect
import math

import numpy as np
from msgspec import Struct

from storeywatch.domain.structure import Monitor
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch_models.signals.arrays import FloatArray

GAP = 1.0
"""s without a sample of any motion channel that closes a window."""
SHORTEST = 10.0
"""s: the shortest window worth assessing."""
_MOST_SPANS = 256
"""Of `coverage`, which every checkpoint holds. Beyond it, the shortest gaps are forgotten."""

Span = tuple[float, float]


class Window(Struct, frozen=True):
    start: float
    end: float
    closing: bool
    backfill: bool


class Windows(Struct):
    coverage: list[Span] = []
    """Where there are samples: first and last times, in order, more than GAP apart."""
    pending: dict[float, float] = {}
    """The ends of windows with samples not yet assessed, and when, by the wall clock, some came."""
    through: float = -math.inf
    """The end of the last window that the clock has passed."""

    def add(self, time: FloatArray, monitor: Monitor, now: float) -> None:
        """Notes samples at `time`, (row,), in order."""
        for start, end in _spans(time):
            self._cover(start, end)
            reach = max(end + monitor.every, min(end + monitor.window, self.through))
            first = math.floor(start / monitor.every) + 1
            for count in range(first, math.floor(reach / monitor.every) + 1):
                self.pending[count * monitor.every] = now

    def _cover(self, start: float, end: float) -> None:
        low = bisect.bisect_left(self.coverage, start - GAP, key=lambda span: span[1])
        high = bisect.bisect_right(self.coverage, end + GAP, key=lambda span: span[0])
        if low < high:
            start, end = min(start, self.coverage[low][0]), max(end, self.coverage[high - 1][1])
        self.coverage[low:high] = [(start, end)]
        if len(self.coverage) > _MOST_SPANS:
            spans = self.coverage
            at = min(range(1, len(spans)), key=lambda at: spans[at][0] - spans[at - 1][1])
            spans[at - 1 : at + 1] = [(spans[at - 1][0], spans[at][1])]

    def due(self, monitor: Monitor, clock: float, stopped: bool, settled: float) -> list[Window]:
        """Takes the windows that are ready, in order.

        One that the clock had passed already is backfill, and waits until nothing has been added
        to it since the wall time `settled`.
        """
        windows = []
        passed = self.through
        for end in sorted(self.pending):
            if end <= passed:
                ready = self.pending[end] <= settled
            elif end <= clock - monitor.lateness:
                ready, self.through = True, end
            else:
                ready = stopped and end - monitor.every <= clock
            if ready:
                del self.pending[end]
                windows += self._ending_at(end, monitor, clock, backfill=end <= passed)
        return windows

    def _ending_at(
        self, end: float, monitor: Monitor, clock: float, backfill: bool
    ) -> list[Window]:
        """The window on the grid, and those that gaps closed since the one before it."""
        windows = []
        spans = [
            (first, min(last, clock))
            for first, last in self.coverage
            if first < end and min(last, clock) >= end - monitor.every
        ]
        for first, last in spans:
            close = end if last >= end - MAX_GAP else last + 1e-5
            start = max(first, close - monitor.window)
            if close - start >= SHORTEST - MAX_GAP:
                windows.append(Window(start, close, last < end, backfill))
        if spans and not windows:
            # Samples in scraps still get an answer, or the last good result would seem to stand.
            close = min(end, spans[-1][1] + 1e-5)
            start = close - monitor.window
            held = sum(max(0.0, min(b, close) - max(a, start)) for a, b in self.coverage)
            if held >= max(SHORTEST, monitor.window / 2) and len(spans) > 1:
                windows.append(Window(start, close, False, backfill))
        return windows

    def rewind(self, clock: float, monitor: Monitor) -> None:
        """The structure's time has been set back to `clock`."""
        self.coverage = [(a, min(b, clock)) for a, b in self.coverage if a <= clock]
        self.pending = {end: at for end, at in self.pending.items() if end <= clock + monitor.every}
        self.through = min(self.pending, default=clock) - monitor.every

    def forget(self, before: float) -> None:
        """The samples before this time are trimmed."""
        self.coverage = [(max(a, before), b) for a, b in self.coverage if b >= before]


def _spans(time: FloatArray) -> list[Span]:
    cuts = np.flatnonzero(time[1:] - time[:-1] > GAP).tolist()
    firsts, lasts = [0, *(cut + 1 for cut in cuts)], [*cuts, -1]
    return [(float(time[a]), float(time[b])) for a, b in zip(firsts, lasts, strict=True)]
