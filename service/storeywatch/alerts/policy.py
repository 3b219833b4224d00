"""The notification policy: what a recipient is owed, given what is true now and what they know.

It is asked just before each attempt. So a retry, a reminder, the end of a silence, an edited
filter and a deleted building are all one case, and nothing that was decided earlier goes stale.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct, field

from storeywatch.alerts.incidents import NEWS, resolved
from storeywatch.domain.alert import Alert, Severity, Silence, unsilenced_from
from storeywatch.domain.jobs import Notification
from storeywatch.domain.receiver import Receiver

GIVE_UP_SECONDS = 3 * 86_400.0
"""Long enough for a receiver that fails on a Friday night."""
_REMINDING = 86_400.0
"""s for which reminders go on."""
_LATEST = 86_400.0
"""s after its end within which a change of an alert may still come, from a notifier that died."""
_LONGEST_WAIT = 600.0
"""s between attempts."""

MessageType = Literal[
    "alert.firing", "alert.reminder", "alert.acknowledged", "alert.resolved", "event.felt"
]


class Told(Struct):
    """What a recipient knows of a firing alert. Times here are by the wall clock."""

    alert: str
    """JSON, for when its building has been deleted."""
    revision: int
    """0 if every attempt failed. One may have arrived all the same, so the end must follow."""
    time: float
    """Of the last message."""
    reminders: int = 0
    acknowledged: bool = False


class Retry(Struct):
    since: float
    due: float
    attempts: int
    row: str = ""
    """Its row in the delivery log, as JSON."""


class PagerIncident(Struct):
    """A building's incident at a pager."""

    number: int = 0
    severity: Severity | None = None
    """None while there is none."""
    opened: float | None = None
    """None until the pager has taken it."""
    acknowledged: bool = False
    closing: list[int] = []
    """The numbers of earlier incidents that are still to be resolved."""


class Account(Struct):
    """One recipient's knowledge of one building."""

    unsent: list[Notification] = []
    """Alerts as they fired, so that one which soon resolves is not missed."""
    told: dict[str, Told] = {}
    ended: dict[str, float] = {}
    """When they heard the last of an alert, since its changes may still be on their way."""
    retries: dict[str, Retry] = {}
    """By the message's id."""
    incident: PagerIncident = field(default_factory=PagerIncident)


Ledger = dict[str, Account]
"""What a receiver's recipients know of one building, by the recipient's key."""


@dataclass(frozen=True)
class Building:
    """A building as it is now."""

    id: str
    name: str | None = None
    address: str | None = None
    alerts: Mapping[str, Alert] = dataclasses.field(default_factory=dict)
    """By id: those that are firing, and those that the ledger names."""
    silences: Sequence[Silence] = ()
    timezone: str | None = None

    @property
    def firing(self) -> list[Alert]:
        return [alert for alert in self.alerts.values() if alert.state == "firing"]


@dataclass(frozen=True)
class Message:
    id: str
    """It follows from the content, so every attempt has the same."""
    type: MessageType
    alert: Alert
    review: "Review"
    time: float
    """Of the first attempt."""
    is_first: bool
    """The recipient has heard nothing of this alert."""
    unanswered: float | None = None
    """In a reminder or an escalation: the s for which nobody has acknowledged."""

    @property
    def is_escalation(self) -> bool:
        return self.type == "alert.firing" and self.unanswered is not None

    @property
    def is_urgent(self) -> bool:
        return self.alert.severity == "critical" and self.type != "alert.resolved"


@dataclass
class Review:
    """One look at one account, which it keeps up to date."""

    account: Account
    receiver: Receiver
    building: Building
    now: float
    pager: bool = False
    """Only a pager is told of acknowledgements."""
    again: float = math.inf
    """After `owed`: when more will be."""

    def owed(self) -> list[Message]:
        """Each alert's messages in order, and the alerts of one key in the order that they came."""
        account, present = self.account, self.building.alerts
        self.again = math.inf
        account.ended = {k: at for k, at in account.ended.items() if self.now - at < _LATEST}
        kept = [(each, Alert.model_validate_json(each.alert)) for each in account.unsent]
        kept = [(each, alert) for each, alert in kept if self._is_news(alert, each.created)]
        account.unsent = [each for each, _ in kept]
        known = {id: Alert.model_validate_json(told.alert) for id, told in account.told.items()}
        changes: dict[str, dict[int, Alert]] = {}
        for _, alert in sorted(kept, key=lambda pair: pair[0].created):
            known[alert.id] = changes.setdefault(alert.id, {})[alert.revision] = alert
        known |= {alert.id: alert for alert in self.building.firing}
        alerts = [
            present.get(id) or (last if is_notice(last) else self._deleted(last))
            for id, last in known.items()
        ]
        return [
            message
            for alert in sorted(alerts, key=lambda alert: alert.state == "firing")
            if self.receiver.wants(alert) and not self._is_silenced(alert)
            for message in self._about(alert, changes.get(alert.id, {}))
        ]

    def is_ready(self, message: Message) -> bool:
        """False while a message that failed waits for its next attempt."""
        retry = self.account.retries.get(message.id)
        return retry is None or self._is_due(retry.due)

    def settle(self, message: Message) -> None:
        """The message has arrived, or is given up."""
        account, alert = self.account, message.alert
        account.retries.pop(message.id, None)
        if message.type == "alert.resolved" or is_notice(alert):
            account.told.pop(alert.id, None)
            account.ended[alert.id] = self.now
        elif message.type == "alert.firing":
            account.told[alert.id] = Told(alert.model_dump_json(), alert.revision, self.now)
        elif message.type == "alert.reminder":
            told = account.told[alert.id]
            told.time, told.reminders = self.now, told.reminders + 1
        else:
            account.told[alert.id].acknowledged = True

    def fail(self, message: Message, retry_after: float) -> Retry | None:
        """None if it is given up, which an alert that is still firing never is."""
        account, alert = self.account, message.alert
        retry = account.retries.get(message.id)
        if retry is None:
            retry = account.retries[message.id] = Retry(self.now, self.now, 0)
            if message.type == "alert.firing" and not is_notice(alert):
                account.told.setdefault(alert.id, Told(alert.model_dump_json(), 0, self.now))
        age = self.now - retry.since
        if age > GIVE_UP_SECONDS and all(alert.id != each.id for each in self.building.firing):
            self.settle(message)
            return None
        retry.attempts += 1
        retry.due = self.now + max(min(max(1.0, age / 4), _LONGEST_WAIT), retry_after)
        return retry

    def _deleted(self, alert: Alert) -> Alert:
        return resolved(alert, self.now, self.now, "deleted")

    def _is_news(self, alert: Alert, created: float) -> bool:
        told, silences = self.account.told.get(alert.id), self.building.silences
        return (
            self.receiver.wants(alert)
            and alert.id not in self.account.ended
            and (told is None or told.revision < alert.revision)
            and (alert.test or not any(each.holds(alert.kind, created) for each in silences))
        )

    def _is_silenced(self, alert: Alert) -> bool:
        ends = [each.end for each in self.building.silences if each.holds(alert.kind, self.now)]
        self.again = min([self.again, *ends])
        return bool(ends) and not alert.test

    def _is_due(self, time: float) -> bool:
        if time > self.now:
            self.again = min(self.again, time)
        return time <= self.now

    def _about(self, alert: Alert, changes: Mapping[int, Alert]) -> Iterator[Message]:
        told, receiver = self.account.told.get(alert.id), self.receiver
        is_first = told is None or not told.revision

        def message(
            type: MessageType, about: Alert, suffix: str, unanswered: float | None = None
        ) -> Message:
            id = f"msg_{alert.id}{suffix}"
            time = retry.since if (retry := self.account.retries.get(id)) else self.now
            return Message(id, type, about, self, time, is_first, unanswered)

        if is_notice(alert):
            yield message("alert.firing" if alert.test else "event.felt", alert, "")
            return
        escalating = receiver.escalate_after if is_first else None
        for revision in () if escalating else sorted(changes):
            if revision < alert.revision or alert.state == "resolved":
                yield message("alert.firing", changes[revision], f"_r{revision}")
        if alert.state == "resolved":
            if told or not escalating:
                yield message("alert.resolved", alert, "_end")
            else:
                self.account.ended[alert.id] = self.now
            return
        since, suffix = self._unanswered_since(alert), f"_r{alert.revision}"
        if escalating:
            if since is not None and self._is_due(since + escalating):
                yield message("alert.firing", alert, suffix, self.now - since)
        elif told is None or told.revision < alert.revision:
            yield message("alert.firing", alert, suffix)
        elif since is not None and receiver.remind_after and self.now < since + _REMINDING:
            if self._is_due(told.time + receiver.remind_after):
                suffix += f"n{told.reminders + 1}"
                yield message("alert.reminder", alert, suffix, self.now - since)
        elif self.pager and alert.acknowledged and not told.acknowledged:
            yield message("alert.acknowledged", alert, f"{suffix}a")

    def _unanswered_since(self, alert: Alert) -> float | None:
        """When a critical alert's unacknowledged news could first be sent."""
        if alert.severity != "critical" or alert.acknowledged:
            return None
        answered = max((e.revision for e in alert.timeline if e.what == "acknowledged"), default=0)
        news = (e.time for e in alert.timeline if e.what in NEWS and e.revision > answered)
        return unsilenced_from(self.building.silences, alert.kind, next(news, alert.started))


def is_notice(alert: Alert) -> bool:
    """A test, or word of a harmless earthquake: one message, with no alert behind it."""
    return alert.test or alert.severity == "info"
