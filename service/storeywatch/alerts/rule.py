"""What an alert rule is given, and what it can do."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from msgspec import Struct

from storeywatch.alerts.incidents import Incidents
from storeywatch.domain.alert import Alert, Remark, Resolution, Severity
from storeywatch.domain.event import Event
from storeywatch.domain.jobs import EventJob, Message, WindowJob
from storeywatch.domain.results import Assessment
from storeywatch.domain.structure import Structure
from storeywatch.ingest.live import Live

PERSISTENCE = 2
"""How many consecutive windows raise an alert, and how many clear one."""


@dataclass
class Site:
    """The building, as all its rules see it at this moment."""

    structure: Structure
    live: Live
    incidents: Incidents
    now: float
    """The wall clock."""
    since: float
    """When this process began to follow it, by the wall clock."""
    activation: Remark | None = None
    """Who activated the baseline, if anyone did."""
    unusable: str | None = None
    """Why the active baseline cannot be used."""
    store_full: bool = False

    @property
    def streams(self) -> bool:
        return self.structure.recording == "continuous"


class Rule:
    """Override the hooks that the rule needs, and call `fire` and `resolve` from them."""

    name: ClassVar[str]
    """The key of its alert and of its memory. It is stored, so it must never change."""
    kind: ClassVar[str]
    """What receivers and silences filter by. Several rules may share one."""
    title: ClassVar[str]
    severity: ClassVar[Severity] = "warning"

    class Memory(Struct):
        """What the rule keeps across restarts. Every field needs a default."""

    def __init__(self, site: Site, memory: Any) -> None:
        self.site = site
        self.memory = memory

    def on_assessment(self, assessment: Assessment, job: WindowJob) -> None:
        """A window was assessed. Windows may come out of order."""

    def on_event_queued(self, job: EventJob) -> None:
        """An analysis of an event was queued."""

    def on_event(self, event: Event, job: EventJob) -> None:
        """An event was analysed. Each is analysed several times."""

    def on_event_merged(self, event: str) -> None:
        """Backfill showed this event to be part of another, so it is analysed no more."""

    def on_residual_exceeded(self, spans: Mapping[str, tuple[float, float]]) -> None:
        """These channels left their predictions, each between two sample times."""

    def on_message(self, message: Message) -> None:
        """Any other message reached the structure's predictor."""

    def on_baseline_change(self) -> None:
        """The baseline in use changed."""

    def on_tick(self) -> None:
        """About twice a second, unless samples are waiting to be read."""

    def key(self, subject: str = "") -> str:
        return f"{self.name} {subject}".strip()

    def firing(self, subject: str = "") -> Alert | None:
        return self.site.incidents.firing.get(self.key(subject))

    def fire(self, summary: str, time: float, subject: str = "", **fields: Any) -> None:
        """Opens this rule's alert, or updates it. `fields` are those of `Alert`, and `news`.

        A rule that needs several alerts at once, such as one for each event, names a `subject`.
        """
        fields["summary"] = summary[:1].upper() + summary[1:]
        site = self.site
        site.incidents.fire(self.key(subject), self.kind, self.severity, time, site.now, **fields)

    def resolve(
        self,
        time: float,
        subject: str = "",
        resolution: Resolution = "recovered",
        remark: Remark | None = None,
    ) -> None:
        """Does nothing if the alert is not firing."""
        self.site.incidents.resolve(self.key(subject), time, self.site.now, resolution, remark)


def listed(items: Iterable[str], separator: str = ", ", most: int = 4) -> str:
    """The first few, so that a summary fits on a phone."""
    found = list(items)
    rest = f" and {len(found) - most} more" if len(found) > most else ""
    return separator.join(found[:most]) + rest


def duration(seconds: float) -> str:
    """As in "50 s", "60 min" or "48 h"."""
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 72)):
        if seconds < most * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds / 86_400:.0f} days"


def remembered(ids: list[str], id: str, most: int = 64) -> list[str]:
    """Appends `id` and keeps the newest `most`, since only recent events are analysed again."""
    return [*(each for each in ids if each != id), id][-most:]
