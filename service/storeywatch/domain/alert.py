"""Alerts, what people do about them, and silences."""

import time
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, computed_field

from storeywatch.domain.results import Result

AlertKind = str
"""Each rule in `storeywatch.alerts.rules` names its own."""
Severity = Literal["info", "warning", "critical"]
Resolution = Literal["recovered", "revised", "person", "baseline", "deleted"]
TimelineAction = Literal[
    "fired",
    "confirmed",
    "spread",
    "worse",
    "updated",
    "acknowledged",
    "silenced",
    "unsilenced",
    "reminded",
    "escalated",
    "resolved",
]
Note = Annotated[str, Field(max_length=2000)]


class Remark(Result):
    """Who did something, when, and why."""

    by: str
    time: float
    note: str = ""


class TimelineEntry(Result):
    time: float
    """By the wall clock."""
    what: TimelineAction
    revision: int
    text: str = ""
    """The alert's summary at that moment, a person's note, or the receiver that was chased."""
    by: str | None = None


class Alert(Result):
    id: str
    structure: str
    kind: AlertKind
    key: str = ""
    """What it is about. A structure has at most one firing alert with each key."""
    state: Literal["firing", "resolved"] = "firing"
    revision: int = 1
    """Grows whenever the alert is confirmed, spreads or gets worse."""
    severity: Severity
    summary: str
    evidence: list[str] = []
    started: float
    resolved: float | None = None
    resolution: Resolution | None = None
    storeys: list[int] = []
    channels: list[str] = []
    confirmed: bool = True
    """False for a loss seen only during shaking, which may yet recover."""
    baseline: str | None = None
    event: str | None = None
    assessment: float | None = None
    """The `end` of the latest assessment that showed it."""
    link: str = ""
    """The console's page with the evidence."""
    test: bool = False
    acknowledged: Remark | None = None
    """The latest acknowledgement of this revision."""
    closed: Remark | None = None
    """Set if a person resolved it, by hand or by activating another baseline."""
    silenced_until: float | None = None
    """Set while silences hold back any further message."""
    held: bool = False
    """This revision came during those silences, so it has not been sent."""
    timeline: list[TimelineEntry] = []
    """Oldest first."""


class Acknowledgement(Remark):
    revision: int = 1
    """Of the alert, as the person saw it."""

    @property
    def remark(self) -> Remark:
        return Remark(by=self.by, time=self.time, note=self.note)


class Silence(Result):
    """Holds back notifications for a span of the wall clock. Alerts are still raised."""

    id: str
    structure: str = ""
    start: float
    until: float
    kinds: list[AlertKind]
    created: Remark
    ended: Remark | None = None
    """Set if a person ended it early, or cancelled it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> Literal["planned", "active", "ended"]:
        now = time.time()
        if self.ended or now >= self.until:
            return "ended"
        return "planned" if now < self.start else "active"

    @property
    def end(self) -> float:
        return min(self.until, self.ended.time) if self.ended else self.until

    def holds(self, kind: AlertKind, at: float) -> bool:
        return kind in self.kinds and self.start <= at < self.end


def unsilenced_from(silences: Iterable[Silence], kind: AlertKind, at: float) -> float:
    """The first moment from `at` on that no silence holds this kind back."""
    for silence in sorted(silences, key=lambda each: each.start):
        at = silence.end if silence.holds(kind, at) else at
    return at
