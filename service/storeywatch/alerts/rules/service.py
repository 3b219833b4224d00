"""Failures of the service itself that put this building's evidence at risk."""

from msgspec import Struct

from storeywatch.alerts.rule import Rule
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, HostTrouble, Message, SetAside

_FULL_HOLD = 60.0
"""Wall s. A full store frees a little and fills again, which is one incident."""
_DISK_HOLD = 180.0
"""Wall s without a report, which a host repeats each minute, after which its disk has room."""


class ServiceRule(Rule):
    name = kind = "service"
    title = "Service fault"

    class Memory(Struct):
        full_at: float = 0.0
        """When the store was last full, by the wall clock."""
        unarchived: set[str] = set()
        disk_at: float = 0.0
        """When a disk's trouble was last reported, by the wall clock."""
        disk_stage: int = 0

    memory: Memory

    def on_message(self, message: Message) -> None:
        if isinstance(message, SetAside):
            summary = (
                f"The predictor failed on {message.what}, even on a second try, and set it aside. "
                "Results may be missing; the service's log has the cause"
            )
            self.fire(summary, self.site.now, "predictor")
        elif isinstance(message, HostTrouble) and message.subject == "disk":
            memory = self.memory
            worst = memory.disk_stage if self.firing("disk") else message.stage
            memory.disk_at, memory.disk_stage = self.site.now, max(worst, message.stage)
            news = "worse" if message.stage > worst else None
            self.fire(message.summary, self.site.now, "disk", news=news)
        elif isinstance(message, HostTrouble):
            self.fire(message.summary, self.site.now, message.subject)

    def on_event(self, event: Event, job: EventJob) -> None:
        if job.archived:
            self.memory.unarchived.discard(event.id)
        else:
            self.memory.unarchived.add(event.id)
        self._report_archive()

    def on_event_merged(self, event: str) -> None:
        self.memory.unarchived.discard(event)
        self._report_archive()

    def _report_archive(self) -> None:
        waiting = self.memory.unarchived
        if not waiting:
            self.resolve(self.site.now, "archive")
            return
        summary = (
            f"The record of event {min(waiting)} cannot be written to the archive: check its disk "
            "and permissions. The samples are held, and the write is tried again"
        )
        self.fire(summary, self.site.now, "archive")

    def on_tick(self) -> None:
        site = self.site
        if site.now - max(self.memory.disk_at, site.since) > _DISK_HOLD:
            self.resolve(site.now, "disk")
        if site.store_full:
            self.memory.full_at = site.now
            summary = (
                "The store is full and refuses samples, so the building is unwatched: lower "
                "`retention`, or give the store more memory or disk"
            )
            self.fire(summary, site.now, "store")
        elif site.now - self.memory.full_at > _FULL_HOLD:
            self.resolve(site.now, "store")
