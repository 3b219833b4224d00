"""The one rule that cuts events from strong seconds, and says when each should be analysed."""

import math
from datetime import UTC, datetime

from msgspec import Struct

from storeywatch.domain.jobs import EventJob
from storeywatch.domain.limits import MAX_EVENT_SECONDS
from storeywatch.domain.structure import Channel
from storeywatch.ingest.timeline import LAG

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


class Detection(Struct, array_like=True):
    """A run of strong seconds, which becomes an event once it is believed."""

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
    peak: float = 0.0
    """m/s², of the ground or its equivalent."""
    rerun: bool = False
    """All its strong seconds so far came in a second run of samples."""
    spliced: bool = False
    """A clock went back while it lasted."""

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
        # The first is always an interim one, which is quick when a whole fleet waits.
        wanted = interim < self.last or not self.revision
        return min(interim if wanted else math.inf, *later, math.inf)

    def can_join(self, first: int, last: int) -> bool:
        length = max(last, self.last) - min(first, self.first) + 1 + LEAD_IN + TAIL
        near = first <= self.last + JOIN and last >= self.first - JOIN
        return near and length <= MAX_EVENT_SECONDS


class Trigger(Struct):
    shakings: list[Detection] = []
    absorbed: list[str] = []
    """Ids of events that backfill showed to be part of another."""

    def add(
        self, second: int, channel: Channel, peak: float, rerun: bool = False, alone: bool = False
    ) -> list[str]:
        """Notes a strong second. Returns the id of an event that it joined to another, if any.

        `alone` says that no other sensor works, so that none could bear it out.
        """
        near = [each for each in self.shakings if each.first <= second <= each.last] or [
            each for each in self.shakings if each.can_join(second, second)
        ]
        if not near:
            near = [Detection(second, second, [], rerun=rerun)]
            self.shakings += near
        kept, *others = sorted(near, key=lambda each: (each.id is None, each.first))
        kept.first, kept.last = min(kept.first, second), max(kept.last, second)
        kept.peak = max(kept.peak, peak)
        kept.spliced |= rerun and not kept.rerun
        kept.rerun &= rerun
        gone = []
        for other in others:
            if kept.can_join(other.first, other.last):
                kept.first, kept.last = min(kept.first, other.first), max(kept.last, other.last)
                kept.peak, kept.spliced = max(kept.peak, other.peak), kept.spliced or other.spliced
                self.shakings.remove(other)
                gone += [other.id] if other.id else []
        if channel.name not in kept.channels and len(kept.channels) < 2:
            kept.channels.append(channel.name)
        # A knock or a glitch shows on one channel, once. One channel must shake for longer.
        lasting = (alone or channel.level == 0) and kept.last - kept.first >= 2
        believed = len(kept.channels) > 1 or lasting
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

    def splice(self, clock: float) -> None:
        """Notes that a clock went back from the time `clock`, onto samples that are stored."""
        for each in self.shakings:
            each.spliced |= each.first <= clock <= each.end and not each.rerun

    def due(
        self, clock: float, front: float, wait: float, stopped: bool, settled: float
    ) -> list[EventJob]:
        """Analyses to run, now that samples up to `wait` s before `clock` are as good as complete.

        Detection on channels whose clock runs ahead goes by their time, `front`.
        """
        jobs = []
        for each in self.shakings:
            now = clock if each.first <= clock + LAG else front
            reached = now - wait
            if each.id is None or each.start >= now:
                continue
            calm = each.touched is not None and each.touched <= settled
            if each.end + CONTEXT < reached and (each.revision == 0 or each.late):
                ready = calm  # backfill: the clock says nothing of how much has come
            else:
                filled = each.late is not None and each.late <= settled
                ready = each.next_analysis <= reached or filled or (calm and stopped)
            # A second run of samples may still be arriving though no current ones do.
            if ready or (stopped and each.ongoing and (calm or not each.rerun)):
                until = min(now + 1e-5, each.end + CONTEXT)
                each.ongoing = not stopped and reached < each.end
                each.analysed = until if stopped else min(reached, until)
                each.revision, each.touched, each.late = each.revision + 1, None, None
                jobs.append(
                    EventJob(
                        since=each.start - CONTEXT,
                        until=until,
                        id=each.id,
                        start=each.start,
                        end=min(each.end, until),
                        ongoing=each.ongoing,
                        revision=each.revision,
                        peak=each.peak,
                        final=stopped or reached >= each.end + CONTEXT,
                        spliced=each.spliced,
                    )
                )
        return jobs

    def revised(self, id: str, revision: int) -> None:
        """Keeps count of an analysis that something else asked for."""
        for each in self.shakings:
            if each.id == id:
                each.revision = max(each.revision, revision)

    def overlaps(self, start: float, end: float) -> bool:
        return any(each.id and each.first < end and each.last + 1 > start for each in self.shakings)

    @property
    def needed(self) -> list[tuple[float, float]]:
        """The spans of sample time that no analysis has been asked to put in the archive yet."""
        return [
            (each.analysed if each.revision else each.start - JOIN, each.end + CONTEXT)
            for each in self.shakings
            if each.id and each.touched is not None
        ]

    def forget(self, before: float) -> None:
        old = [each for each in self.shakings if each.end + CONTEXT < before]
        finished = [each for each in old if each.id and each.touched is None]
        doubtful = [each for each in self.shakings if each.id is None]
        for each in finished[:-_REMEMBERED] + doubtful[:-_REMEMBERED]:
            self.shakings.remove(each)
