"""When a building was being watched, long after the samples themselves have been trimmed."""

import bisect

import numpy as np
from msgspec import Struct

from storeywatch_models.signals.arrays import FloatArray

_GAP = 1.0
"""s without a sample that count as a gap. The trigger looks at whole seconds."""
_MOST_SPANS = 100
"""The newest are kept. What is forgotten counts as not covered."""


class Coverage(Struct):
    spans: list[tuple[float, float]] = []
    """The first and last sample time of each unbroken run of motion samples, in order."""
    since: float | None = None
    """The earliest sample time ever seen."""

    def add(self, time: FloatArray) -> None:
        """Notes samples at `time`, (row,) in s, in order."""
        cuts = np.flatnonzero(time[1:] - time[:-1] > _GAP).tolist()
        for first, last in zip([0, *(cut + 1 for cut in cuts)], [*cuts, -1], strict=True):
            self._cover(float(time[first]), float(time[last]))

    def _cover(self, start: float, end: float) -> None:
        spans = self.spans
        low = bisect.bisect_left(spans, start - _GAP, key=lambda span: span[1])
        high = bisect.bisect_right(spans, end + _GAP, key=lambda span: span[0])
        if low < high:
            start, end = min(start, spans[low][0]), max(end, spans[high - 1][1])
        spans[low:high] = [(start, end)]
        del spans[:-_MOST_SPANS]
        self.since = start if self.since is None else min(self.since, start)

    def covers(self, start: float, end: float) -> bool:
        return any(first <= start and end <= last for first, last in self.spans)
