"""Analyses of an event that the trigger does not ask for: a retry, or a late recovery."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, WindowJob
from storeywatch.domain.results import QUIET, Assessment

RECOVERY_SECONDS = 86_400.0
"""Concrete regains stiffness with the logarithm of time, over hours."""
_CLEAR_WINDOWS = 2
"""This many windows in a row must see no change, as for a damage alert."""
_FIRST_RETRY, _LAST_RETRY = 2.0, 600.0
"""Wall s. The wait doubles from the first to the last."""
_REMEMBERED = 16


class Unarchived(Struct, array_like=True):
    job: EventJob
    due: float
    """When to run it again, by the wall clock."""
    wait: float = _FIRST_RETRY


class Softened(Struct, array_like=True):
    """An event whose only sign of damage is a loss of stiffness."""

    baseline: str | None
    clear: int = 0
    """How many windows in a row have since seen no change."""


class FollowUps(Struct):
    unarchived: dict[str, Unarchived] = {}
    """Events whose samples must stay in the store, since the archive may lack them."""
    softened: dict[str, Softened] = {}
    answered: dict[str, EventJob] = {}
    """The job behind the last result of each recent event."""

    def queued(self, job: EventJob, now: float) -> None:
        known = self.unarchived.get(job.id)
        wait = known.wait if known else _FIRST_RETRY
        self.unarchived[job.id] = Unarchived(job, now + _LAST_RETRY, wait)

    def job_of(self, event: Event) -> EventJob:
        """For a result that names no job, such as the second stage of an analysis."""
        span = event.start, event.end
        made_up = EventJob(*span, event.id, *span, event.ongoing, event.revision)
        return self.answered.get(event.id, made_up)

    def analysed(self, event: Event, job: EventJob, now: float) -> None:
        self.answered.pop(event.id, None)
        self.answered[event.id] = job
        waiting = self.unarchived.get(event.id)
        if job.archived and waiting and job.revision >= waiting.job.revision:
            del self.unarchived[event.id]
        elif not job.archived:
            waiting = self.unarchived.setdefault(event.id, Unarchived(job, now))
            waiting.due, waiting.wait = now + waiting.wait, min(2 * waiting.wait, _LAST_RETRY)
        strained = event.unplaced or any(r.exceeded or r.yielded for r in event.drifts_by_storey)
        if event.verdict == "inspect" and not strained and job.later is None:
            self.softened[event.id] = Softened(event.baseline)
        else:
            self.softened.pop(event.id, None)
        for id in list(self.answered)[:-_REMEMBERED]:
            del self.answered[id]
            self.softened.pop(id, None)

    def assessed(self, assessment: Assessment, window: WindowJob) -> Iterator[EventJob]:
        """A new analysis of each event whose loss this window shows to have passed."""
        for id, softened in list(self.softened.items()):
            job = self.answered[id]
            if window.end > job.end + RECOVERY_SECONDS:
                del self.softened[id]
            elif job.final and window.end > job.until and assessment.baseline == softened.baseline:
                if assessment.verdict == "changed":
                    softened.clear = 0
                elif assessment.verdict in QUIET:
                    softened.clear += 1
                if softened.clear >= _CLEAR_WINDOWS:
                    del self.softened[id]
                    later = assessment.model_dump_json()
                    yield replace(job, revision=job.revision + 1, later=later, archived=True)

    def retries(self, now: float) -> list[EventJob]:
        due = [each.job for each in self.unarchived.values() if each.due <= now]
        return [replace(job, archived=True) for job in due]

    def forget(self, id: str) -> None:
        for known in (self.unarchived, self.softened, self.answered):
            known.pop(id, None)
