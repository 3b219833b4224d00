"""The notification policy: who is told what, given what is true now and what they were told.

Receivers are brought up to the present state of each alert. So the end of a silence, a new
receiver, a reminder and a deleted building are all one case.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import Struct

from storeywatch.alerts.incidents import resolved
from storeywatch.domain.alert import Alert, Silence
from storeywatch.domain.jobs import Delivery
from storeywatch.domain.receiver import Route

_REMINDING = 86_400.0
"""s for which reminders go on."""
_ORDERED = 4 * 86_400.0
"""s after its resolution for which an alert's last message may still be waiting in a queue."""


class Sent(Struct, array_like=True):
    revision: int
    time: float
    reminders: int = 0


class LogEntry(Struct):
    """What has been sent about one alert key of a structure. Times are by the wall clock."""

    id: str = ""
    """The id of the latest alert with this key."""
    alert: str | None = None
    """That alert as JSON, until receivers are told that it is resolved."""
    since: float = 0.0
    """When it began to wait for an acknowledgement, or was resolved."""
    sent: dict[str, Sent] = {}
    """What each receiver was last sent about that alert, by the receiver's address."""
    last: dict[str, str] = {}
    """The id of the last delivery to each receiver, which the next one must follow."""


NotificationLog = dict[str, LogEntry]


@dataclass
class Policy:
    """One review of one structure. It changes `history`, and fills `deliveries` and `again`."""

    history: NotificationLog
    routes: Sequence[Route]
    silences: Sequence[Silence]
    now: float
    deliveries: list[tuple[str, Delivery]] = field(default_factory=list)
    """Each with the name of its receiver."""
    again: float = math.inf
    """When the next review is due."""

    def forward(self, alert: Alert, created: float, stored: Mapping[str, Alert]) -> None:
        """Sends a change as it was made, so that an alert that soon resolves is not missed.

        Changes can pass one another, as when a notifier dies with one in hand. One is dropped only
        if receivers know better: that its alert is over, or that a later one of its key is firing.
        """
        if not alert.test and any(s.holds(alert.kind, created) for s in self.silences):
            return
        if alert.test or alert.severity == "info":
            for route in self.routes:
                if route.receiver.wants(alert):
                    kind = "alert.firing" if alert.test else "event.felt"
                    delivery = Delivery(f"msg_{alert.id}", kind, alert.model_dump_json(), self.now)
                    self.deliveries.append((route.name, delivery))
            return
        logged = self.history.get(alert.key, LogEntry())
        other = stored.get(logged.id) if logged.alert and logged.id != alert.id else None
        if other and other.state == "resolved" and not self._is_silenced(other.kind):
            self._notify_resolved(other, logged)
        outdated = (logged.id == alert.id) == (logged.alert is None)
        if alert.state == "firing" and not outdated and not self._is_silenced(alert.kind):
            self._notify_firing(alert, timers=False)

    def review(self, firing: Iterable[Alert], stored: Mapping[str, Alert]) -> None:
        """`stored` has the present state of the alerts that receivers believe to be firing."""
        for key, logged in list(self.history.items()):
            if logged.alert is None:
                if self.now - logged.since > _ORDERED:
                    del self.history[key]
                continue
            alert = stored.get(logged.id) or resolved(
                Alert.model_validate_json(logged.alert), self.now, self.now, "deleted"
            )
            if alert.state == "resolved" and not self._is_silenced(alert.kind):
                self._notify_resolved(alert, logged)
        for alert in firing:
            logged = self.history.get(alert.key, LogEntry())
            free = logged.alert is None or logged.id == alert.id
            if not self._is_silenced(alert.kind) and free:
                self._notify_firing(alert, timers=True)

    def _is_silenced(self, kind: str) -> bool:
        ends = [s.until for s in self.silences if s.holds(kind, self.now)]
        self.again = min([self.again, *ends])
        return bool(ends)

    def _notify_firing(self, alert: Alert, timers: bool) -> None:
        logged = self.history.setdefault(alert.key, LogEntry())
        answers = [entry.time for entry in alert.timeline if entry.what == "acknowledged"]
        if logged.id != alert.id:
            logged.id, logged.since, logged.sent = alert.id, self.now, {}
        elif alert.acknowledged is None and max(answers, default=0.0) > logged.since:
            logged.since = self.now  # worse news since the last acknowledgement
        logged.alert = alert.model_dump_json()
        waiting = timers and alert.severity == "critical" and alert.acknowledged is None
        for route in self.routes:
            receiver, sent = route.receiver, logged.sent.get(route.address)
            if sent is None and not receiver.wants(alert):
                continue
            delay = receiver.escalate_after
            if sent is None and delay and not (waiting and self._due(logged.since + delay)):
                continue
            if sent is None or sent.revision < alert.revision:
                sent = logged.sent[route.address] = Sent(alert.revision, self.now)
                self._send(route, logged, alert, "firing", f"r{alert.revision}")
            every = receiver.remind_after
            while waiting and every and self.now < logged.since + _REMINDING:
                if not self._due(sent.time + every):
                    break
                sent.time, sent.reminders = self.now, sent.reminders + 1
                self._send(route, logged, alert, "reminder", f"r{alert.revision}n{sent.reminders}")

    def _due(self, time: float) -> bool:
        if time > self.now:
            self.again = min(self.again, time)
        return time <= self.now

    def _notify_resolved(self, alert: Alert, logged: LogEntry) -> None:
        for route in self.routes:
            if route.address in logged.sent:
                self._send(route, logged, alert, "resolved", "end")
        logged.alert, logged.sent, logged.since = None, {}, self.now

    def _send(self, route: Route, logged: LogEntry, alert: Alert, what: str, suffix: str) -> None:
        """The id follows from the content, so a review that is repeated sends nothing new."""
        id, follows = f"msg_{alert.id}_{suffix}", logged.last.get(route.name)
        logged.last[route.name] = id
        text = alert.model_dump_json()
        urgent = alert.severity == "critical"
        delivery = Delivery(
            id, f"alert.{what}", text, self.now, urgent, follows if follows != id else None
        )
        self.deliveries.append((route.name, delivery))
