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
from storeywatch.domain.jobs import Letter
from storeywatch.domain.receiver import Route

_REMINDING = 86_400.0
"""s for which reminders go on."""
_ORDERED = 4 * 86_400.0
"""s after its resolution for which an alert's last message may still be waiting in a mailbox."""


class Told(Struct, array_like=True):
    revision: int
    time: float
    reminders: int = 0


class Thread(Struct):
    """The messages about one key of a structure. Times are by the wall clock."""

    id: str = ""
    """Of its latest alert."""
    alert: str | None = None
    """That alert as JSON, until receivers are told that it is resolved."""
    since: float = 0.0
    """When it began to wait for an acknowledgement, or was resolved."""
    told: dict[str, Told] = {}
    """By the address of each receiver that knows of it."""
    last: dict[str, str] = {}
    """The id of the last letter to each receiver, which the next one must follow."""


Ledger = dict[str, Thread]


@dataclass
class Policy:
    """One review of one structure. It changes `ledger`, and fills `letters` and `again`."""

    ledger: Ledger
    routes: Sequence[Route]
    silences: Sequence[Silence]
    now: float
    letters: list[tuple[str, Letter]] = field(default_factory=list)
    """Each with the name of its receiver."""
    again: float = math.inf
    """When the next review is due."""

    def adopt(self, alert: Alert) -> None:
        """Takes in an alert that release 0.1 sent to every receiver that wanted it."""
        told = {r.address: Told(1, self.now) for r in self.routes if r.receiver.wants(alert)}
        self.ledger.setdefault(alert.key, Thread(alert.id, alert.model_dump_json(), self.now, told))

    def pass_on(self, alert: Alert, created: float) -> None:
        """Tells of a change as it was made, so that a short alert is not missed."""
        if not alert.test and any(s.holds(alert.kind, created) for s in self.silences):
            return
        if alert.test or alert.severity == "info":
            for route in self.routes:
                if route.receiver.wants(alert):
                    kind = "alert.firing" if alert.test else "event.felt"
                    letter = Letter(f"msg_{alert.id}", kind, alert.model_dump_json(), self.now)
                    self.letters.append((route.name, letter))
            return
        thread = self.ledger.get(alert.key, Thread())
        outdated = (thread.id == alert.id) == (thread.alert is None)
        if alert.state == "firing" and not outdated and not self._held(alert.kind):
            self._tell_firing(alert, timers=False)

    def review(self, firing: Iterable[Alert], stored: Mapping[str, Alert]) -> None:
        """`stored` has the present state of the alerts that receivers believe to be firing."""
        for key, thread in list(self.ledger.items()):
            if thread.alert is None:
                if self.now - thread.since > _ORDERED:
                    del self.ledger[key]
                continue
            alert = stored.get(thread.id) or resolved(
                Alert.model_validate_json(thread.alert), self.now, self.now, "deleted"
            )
            if alert.state == "resolved" and not self._held(alert.kind):
                self._tell_resolved(alert, thread)
        for alert in firing:
            thread = self.ledger.get(alert.key, Thread())
            free = thread.alert is None or thread.id == alert.id
            if not self._held(alert.kind) and free:
                self._tell_firing(alert, timers=True)

    def _held(self, kind: str) -> bool:
        ends = [s.until for s in self.silences if s.holds(kind, self.now)]
        self.again = min([self.again, *ends])
        return bool(ends)

    def _tell_firing(self, alert: Alert, timers: bool) -> None:
        thread = self.ledger.setdefault(alert.key, Thread())
        answers = [entry.time for entry in alert.timeline if entry.what == "acknowledged"]
        if thread.id != alert.id:
            thread.id, thread.since, thread.told = alert.id, self.now, {}
        elif alert.acknowledged is None and max(answers, default=0.0) > thread.since:
            thread.since = self.now  # worse news since the last acknowledgement
        thread.alert = alert.model_dump_json()
        waiting = timers and alert.severity == "critical" and alert.acknowledged is None
        for route in self.routes:
            receiver, told = route.receiver, thread.told.get(route.address)
            if told is None and not receiver.wants(alert):
                continue
            delay = receiver.escalate_after
            if told is None and delay and not (waiting and self._due(thread.since + delay)):
                continue
            if told is None or told.revision < alert.revision:
                told = thread.told[route.address] = Told(alert.revision, self.now)
                self._send(route, thread, alert, "firing", f"r{alert.revision}")
            every = receiver.remind_after
            while waiting and every and self.now < thread.since + _REMINDING:
                if not self._due(told.time + every):
                    break
                told.time, told.reminders = self.now, told.reminders + 1
                self._send(route, thread, alert, "reminder", f"r{alert.revision}n{told.reminders}")

    def _due(self, time: float) -> bool:
        if time > self.now:
            self.again = min(self.again, time)
        return time <= self.now

    def _tell_resolved(self, alert: Alert, thread: Thread) -> None:
        for route in self.routes:
            if route.address in thread.told:
                self._send(route, thread, alert, "resolved", "end")
        thread.alert, thread.told, thread.since = None, {}, self.now

    def _send(self, route: Route, thread: Thread, alert: Alert, what: str, suffix: str) -> None:
        """The id follows from the content, so a review that is repeated sends nothing new."""
        id, follows = f"msg_{alert.id}_{suffix}", thread.last.get(route.name)
        thread.last[route.name] = id
        text = alert.model_dump_json()
        urgent = alert.severity == "critical"
        letter = Letter(
            id, f"alert.{what}", text, self.now, urgent, follows if follows != id else None
        )
        self.letters.append((route.name, letter))
