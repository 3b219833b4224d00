"""The life of a structure's alerts: fired, revised and resolved, each step on its timeline."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from storeywatch.domain.alert import (
    Alert,
    Remark,
    Resolution,
    Severity,
    TimelineAction,
    TimelineEntry,
)

_TIMELINE_ENTRIES = 100
"""An alert keeps its first entry and this many of the latest, since every message carries them."""
NEWS: tuple[TimelineAction, ...] = ("fired", "confirmed", "spread", "worse")
"""The steps that are sent to receivers. Each needs a new acknowledgement."""


@dataclass(frozen=True)
class Change:
    alert: Alert
    notify: bool
    """Whether it is worth a message."""


def new_id() -> str:
    return uuid.uuid4().hex[:16]


class Incidents:
    def __init__(self, structure: str, firing: Iterable[Alert]) -> None:
        self.firing = {alert.key: alert for alert in firing}
        self._structure = structure
        self._changes: list[Change] = []

    def drain(self) -> list[Change]:
        changes, self._changes = self._changes, []
        return changes

    def fire(
        self, key: str, kind: str, severity: Severity, time: float, now: float, **fields: Any
    ) -> None:
        """Opens the alert with this key, or brings it up to date.

        `news` says what happened to an alert that is firing. Without it, one that is confirmed or
        names a new storey or channel is news, and any other change is silent.
        """
        news: TimelineAction | None = fields.pop("news", None)
        before = self.firing.get(key)
        if before is None:
            alert, news = self._new(key, kind, severity, time, fields), "fired"
        elif (alert := before.model_copy(update=fields)) == before:
            return
        else:
            news = news or _news(before, alert)
            alert = alert.model_copy(update={"revision": alert.revision + (news in NEWS)})
        self.firing[key] = alert = _noted(alert, news, now, alert.summary) if news else alert
        self._changes.append(Change(alert, news in NEWS))

    def announce(self, kind: str, time: float, **fields: Any) -> None:
        """Sends a message that opens no alert."""
        alert = self._new(kind, kind, "info", time, fields)
        self._changes.append(Change(alert, True))

    def resolve(
        self,
        key: str,
        time: float,
        now: float,
        resolution: Resolution,
        remark: Remark | None = None,
    ) -> None:
        if before := self.firing.pop(key, None):
            self._changes.append(Change(resolved(before, time, now, resolution, remark), True))

    def _new(
        self, key: str, kind: str, severity: Severity, time: float, fields: dict[str, Any]
    ) -> Alert:
        id, event = new_id(), fields.get("event")
        page = f"events/{event}" if event and kind != "damage" else f"alerts/{id}"
        return Alert(
            id=id,
            structure=self._structure,
            kind=kind,
            key=key,
            severity=severity,
            started=time,
            link=f"/#/structures/{self._structure}/{page}",
            **fields,
        )


def trial(structure: str, by: str, now: float, baseline: str | None = None) -> Alert:
    """A test alert, which is sent but not stored."""
    return Alert(
        id=new_id(),
        structure=structure,
        kind="sensor",
        severity="warning",
        summary=f"Test alert sent by {by}. It says nothing about the building",
        started=now,
        baseline=baseline,
        link=f"/#/structures/{structure}" if structure else "/#/settings",
        test=True,
    )


def resolved(
    alert: Alert, time: float, now: float, resolution: Resolution, remark: Remark | None = None
) -> Alert:
    update = {"state": "resolved", "resolved": time, "resolution": resolution, "closed": remark}
    text = remark.note if remark and remark.note else _RESOLUTIONS[resolution]
    return _noted(
        alert.model_copy(update=update), "resolved", now, text, remark.by if remark else None
    )


_RESOLUTIONS: dict[Resolution, str] = {
    "recovered": "Its cause is no longer seen",
    "revised": "A later analysis of the event saw no change",
    "person": "Resolved by hand",
    "baseline": "It is not seen against the new baseline",
    "deleted": "The building was deleted",
}


def _news(before: Alert, alert: Alert) -> TimelineAction | None:
    if alert.confirmed and not before.confirmed:
        return "confirmed"
    if {*alert.storeys, *alert.channels} - {*before.storeys, *before.channels}:
        return "spread"
    return None


def _noted(
    alert: Alert, what: TimelineAction, now: float, text: str, by: str | None = None
) -> Alert:
    entry = TimelineEntry(time=now, what=what, revision=alert.revision, text=text, by=by)
    first, *rest = [*alert.timeline, entry]
    return alert.model_copy(update={"timeline": [first, *rest[-_TIMELINE_ENTRIES:]]})
