"""Finds earthquakes in the stream, and says when each should be analysed.

The trigger looks at the range of each accelerometer within each whole second. That needs no
filter state and ignores offsets, so the order in which samples arrive does not matter.
"""

import math
from collections.abc import Collection
from datetime import UTC, datetime

import numpy as np
from msgspec import Struct

from storeywatch.domain.jobs import EventJob
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.record import Series
from storeywatch.domain.structure import Channel, Monitor

FLOOR_FACTOR = 3.0
"""Floors trigger at this multiple of the ground's level: wind and footfall move them too."""
LEAD_IN = 15.0
"""s kept before the first strong second, for the P wave and the filters."""
TAIL = 10.0
"""s after the last strong second at which the event ends."""
JOIN = 30.0
"""s of calm within which more shaking belongs to the same event."""
CONTEXT = 300.0
"""s before and after an event from which the indices before and after come."""
_REVISIONS = (0.0, 60.0, 120.0, CONTEXT)
"""s after its end at which an event is analysed."""
_INTERIM = 20.0
"""s between analyses while the shaking lasts."""
_REMEMBERED = 16
"""Finished events that backfill can still revise."""


def strong_seconds(channel: Channel, series: Series, monitor: Monitor) -> list[int]:
    """The whole seconds in which an accelerometer, in SI, swings past its trigger level."""
    swing = 2 * monitor.trigger * (1.0 if channel.level == 0 else FLOOR_FACTOR)
    if not len(series) or series.values.max() - series.values.min() < swing:
        return []
    seconds = np.floor(series.time)
    starts = np.flatnonzero(np.diff(seconds, prepend=-np.inf))
    high, low = (extreme.reduceat(series.values, starts) for extreme in (np.maximum, np.minimum))
    return [int(second) for second in seconds[starts[high - low >= swing]]]


class Shaking(Struct, array_like=True):
    first: int
    last: int
    """The first and last strong seconds."""
    channels: list[str]
    """Up to two that triggered."""
    id: str | None = None
    """Given once it is believed to be an earthquake."""
    revision: int = 0
    analysed: float = -math.inf
    """The sample time up to which it has been analysed."""
    ongoing: bool = True
    """As last analysed."""
    touched: float | None = None
    """When samples came that the last analysis lacked, by the wall clock."""
    late: float | None = None
    """When the last of those came that lie before `analysed`."""

    @property
    def start(self) -> float:
        return self.first - LEAD_IN

    @property
    def end(self) -> float:
        return self.last + 1 + TAIL

    @property
    def next_analysis(self) -> float:
        """In sample time."""
        interim = max(self.first + TAIL, self.analysed + _INTERIM)
        later = [self.end + wait for wait in _REVISIONS if self.end + wait > self.analysed]
        return min(interim if interim < self.last else math.inf, *later, math.inf)

    def can_join(self, first: int, last: int) -> bool:
        length = max(last, self.last) - min(first, self.first) + 1 + LEAD_IN + TAIL
        near = first <= self.last + JOIN and last >= self.first - JOIN
        return near and length <= MAX_EVENT_SECONDS


class Trigger(Struct):
    shakings: list[Shaking] = []
    absorbed: list[str] = []
    """Ids of events that backfill showed to be part of another."""

    def add(self, second: int, channel: Channel) -> list[str]:
        """Notes a strong second. Returns the id of an event that it joined to another, if any."""
        near = [each for each in self.shakings if each.first <= second <= each.last] or [
            each for each in self.shakings if each.can_join(second, second)
        ]
        if not near:
            near = [Shaking(second, second, [])]
            self.shakings += near
        kept, *others = sorted(near, key=lambda each: (each.id is None, each.first))
        kept.first, kept.last = min(kept.first, second), max(kept.last, second)
        gone = []
        for other in others:
            if kept.can_join(other.first, other.last):
                kept.first, kept.last = min(kept.first, other.first), max(kept.last, other.last)
                self.shakings.remove(other)
                gone += [other.id] if other.id else []
        if channel.name not in kept.channels and len(kept.channels) < 2:
            kept.channels.append(channel.name)
        # A knock or a glitch shows on one channel, once. The ground alone must shake for longer.
        believed = len(kept.channels) > 1 or (channel.level == 0 and kept.last - kept.first >= 2)
        if believed and kept.id is None:
            kept.id = f"{datetime.fromtimestamp(kept.first, UTC):%Y%m%dT%H%M%SZ}"
        self.absorbed = (self.absorbed + gone)[-_REMEMBERED:]
        return gone

    def touch(self, first: float, last: float, now: float) -> None:
        """Notes that samples between these times arrived."""
        for each in self.shakings:
            if first < each.end + CONTEXT and last >= each.start - JOIN:
                each.touched = now
                each.late = now if first < each.analysed else each.late

    def due(self, reached: float, clock: float, stopped: bool, settled: float) -> list[EventJob]:
        """Analyses to run, now that the sample time `reached` is as good as complete."""
        jobs = []
        for each in self.shakings:
            if each.id is None:
                continue
            calm = each.touched is not None and each.touched <= settled
            if each.end + CONTEXT < reached and (each.revision == 0 or each.late):
                ready = calm  # backfill: the clock says nothing of how much has come
            else:
                filled = each.late is not None and each.late <= settled
                ready = each.next_analysis <= reached or filled or (calm and stopped)
            if ready or (stopped and each.ongoing):
                until = min(clock + 1e-5, each.end + CONTEXT)
                each.ongoing = not stopped and reached < each.end
                each.analysed = until if stopped else min(reached, until)
                each.revision, each.touched, each.late = each.revision + 1, None, None
                since, end = each.start - CONTEXT, min(each.end, until)
                jobs.append(
                    EventJob(since, until, each.id, each.start, end, each.ongoing, each.revision)
                )
        return jobs

    def overlaps(self, start: float, end: float) -> bool:
        return any(each.id and each.first < end and each.last + 1 > start for each in self.shakings)

    @property
    def needed_since(self) -> float:
        """The earliest sample time that no analysis has put in the archive yet."""
        waiting = [each for each in self.shakings if each.id and each.touched is not None]
        needs = [each.analysed if each.revision else each.start - JOIN for each in waiting]
        return min(needs, default=math.inf)

    def forget(self, before: float) -> None:
        old = [each for each in self.shakings if each.end + CONTEXT < before]
        finished = [each for each in old if each.id and each.touched is None]
        doubtful = [each for each in self.shakings if each.id is None]
        for each in finished[:-_REMEMBERED] + doubtful[:-_REMEMBERED]:
            self.shakings.remove(each)


def watched(channel: Channel, faulty: Collection[str]) -> bool:
    return channel.quantity == "acceleration" and channel.name not in faulty
