"""Turns what a recipient is owed into requests of the size that its service takes."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import partial

import httpx

from storeywatch.alerts import messages, services
from storeywatch.alerts.causes import Reply, without_secrets
from storeywatch.alerts.pagers import Pager
from storeywatch.alerts.policy import Message, Review, is_notice
from storeywatch.domain.receiver import (
    DeliveryAttempt,
    Failing,
    Health,
    Outcome,
    Receiver,
    Recipient,
    Route,
)

_LONGEST_RETRY_AFTER = 3600.0
_MOST_REQUESTS = 8
"""At once, to one receiver."""
_UNMERGED = 3
"""If more alerts than this wait for a person, they go as one digest."""
_SLACK_MESSAGES = 20
"""In a digest. Slack takes 50 blocks, and each message needs two."""


@dataclass(frozen=True)
class Parcel:
    """Messages that go to one recipient together, and so arrive or fail together."""

    recipient: Recipient
    messages: Sequence[Message]
    send: Callable[[], Reply]


def recipients(receiver: Receiver) -> Sequence[Recipient]:
    url = str(receiver.url)
    if receiver.format == "apprise":
        return services.recipients(url)
    return [Recipient.at(url, receiver.host or "")]


def is_paced(receiver: Receiver) -> bool:
    """Whether people read its messages one by one, so that a burst is merged."""
    return receiver.format != "webhook" and not recipients(receiver)[0].pager


def ready(review: Review) -> list[Message]:
    """What is owed, less the alerts whose first message waits for its next attempt."""
    owed, blocked = review.owed(), dict[str, bool]()
    for message in owed:
        blocked.setdefault(_thread(message), not review.is_ready(message))
    if review.pager and not all(blocked.values()):
        return owed  # they make one incident
    return [message for message in owed if not blocked[_thread(message)]]


def _thread(message: Message) -> str:
    """Messages that share one stay in order."""
    return message.id if is_notice(message.alert) else message.alert.key


def send_all(parcels: Sequence[Parcel]) -> list[tuple[Parcel, Reply]]:
    """At the same time, so that a recipient who hangs delays no other."""

    def send(parcel: Parcel) -> tuple[Parcel, Reply]:
        try:
            return parcel, parcel.send()
        except Exception as error:  # its text may hold the URL
            return parcel, Reply(False, f"Sending failed unexpectedly ({type(error).__name__})")

    with ThreadPoolExecutor(_MOST_REQUESTS) as pool:
        return list(pool.map(send, parcels))


def health_after(route: Route, replies: Sequence[tuple[Recipient, Reply]], now: float) -> Health:
    """After one round. A recipient that took anything in it is not failing."""
    failing = dict(route.health.failing)
    for recipient, reply in replies:
        before = route.health.failing.get(
            recipient.label, Failing(since=now, attempts=0, detail="")
        )
        update = {"attempts": before.attempts + 1, "detail": reply.detail}
        failing[recipient.label] = before.model_copy(update=update)
    for recipient, reply in replies:
        if reply.delivered:
            failing.pop(recipient.label, None)
    pause = max((reply.retry_after for _, reply in replies if not reply.delivered), default=0.0)
    return Health(
        address=route.address,
        failing=failing,
        recipients=len(recipients(route.receiver)),
        paused_until=now + pause if pause > 0 else 0.0,
        gone=any(reply.gone for _, reply in replies),
    )


def log_row(
    route: Route, parcel: Parcel, message: Message, attempt: int, outcome: Outcome, detail: str
) -> DeliveryAttempt:
    alert = message.alert
    return DeliveryAttempt(
        time=message.review.now,
        message=message.id,
        receiver=route.name,
        recipient=parcel.recipient.label if route.receiver.format == "apprise" else "",
        structure=alert.structure,
        alert=alert.id,
        type=message.type,
        attempt=attempt,
        outcome=outcome,
        detail=detail,
        kind=alert.kind,
        revision=alert.revision,
        summary=alert.summary,
    )


class Sender:
    """Several threads may share one."""

    def __init__(self, public_url: str) -> None:
        self._public_url = public_url
        limits = httpx.Limits(max_connections=None)  # or receivers that hang would use them up
        timeout = services.TIMEOUT_SECONDS
        self._http = httpx.Client(timeout=timeout, follow_redirects=False, limits=limits)

    def close(self) -> None:
        self._http.close()

    def beat(self, receiver: Receiver) -> Reply:
        return self._request("GET", receiver, {}, b"")

    def parcels(
        self, route: Route, recipient: Recipient, owed: Sequence[Message]
    ) -> Iterator[Parcel]:
        """What may go at once, out of `owed`, which has the worst building first."""
        receiver = route.receiver
        if receiver.format == "webhook":
            for first, *_ in _grouped(owed, lambda m: (m.alert.structure, _thread(m))):
                signed = messages.webhook(first, receiver.secret or "", self._public_url)
                yield Parcel(recipient, [first], partial(self._request, "POST", receiver, *signed))
        elif receiver.format == "heartbeat":
            yield Parcel(recipient, owed, partial(self.beat, receiver))
        elif recipient.pager:
            pager = Pager(route.name, str(receiver.url), self._public_url)
            for group in _grouped(
                owed, lambda m: m.id if is_notice(m.alert) else m.alert.structure
            ):
                yield Parcel(recipient, group, partial(pager.send, group))
        elif owed:
            yield self._for_a_person(receiver, recipient, owed)

    def _for_a_person(
        self, receiver: Receiver, recipient: Recipient, owed: Sequence[Message]
    ) -> Parcel:
        """Only the last word on each alert is said, and critical ones come first."""
        groups = _grouped(owed, lambda message: message.alert.id)
        groups.sort(key=lambda group: not group[-1].is_urgent)
        said = [group[-1] for group in (groups if len(groups) > _UNMERGED else groups[:1])]
        url = str(receiver.url)
        if receiver.format == "slack":
            count = _SLACK_MESSAGES
            body = messages.slack(said[:count], self._public_url)
            send = partial(self._request, "POST", receiver, *body)
        elif (plugin := services.plugin_for(url, recipient.target)) is not None:
            text = messages.plain(said, self._public_url, plugin.body_maxlen)
            count, kind = text.count, _apprise_type(said[: text.count])
            send = partial(services.notify, plugin, url, recipient.label, text, kind)
        else:
            count, send = len(said), partial(Reply, False, "Apprise no longer knows this service")
        return Parcel(recipient, [message for group in groups[:count] for message in group], send)

    def _request(
        self, method: str, receiver: Receiver, headers: dict[str, str], body: bytes
    ) -> Reply:
        url = str(receiver.url)
        try:
            with self._http.stream(method, url, headers=headers, content=body) as got:
                wait = _retry_after(got.headers.get("retry-after", ""))
                gone = got.status_code == httpx.codes.GONE
                return Reply(got.is_success, f"HTTP {got.status_code}", wait, gone)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return Reply(False, f"{type(error).__name__}: {without_secrets(str(error), url)}")


def _grouped(owed: Sequence[Message], by: Callable[[Message], object]) -> list[list[Message]]:
    groups: dict[object, list[Message]] = {}
    for message in owed:
        groups.setdefault(by(message), []).append(message)
    return list(groups.values())


def _apprise_type(said: Sequence[Message]) -> str:
    if any(message.is_urgent for message in said):
        return "failure"
    live = any(message.type in ("alert.firing", "alert.reminder") for message in said)
    return "warning" if live else "success"


def _retry_after(value: str) -> float:
    try:
        if value.isdigit():
            return min(int(value), _LONGEST_RETRY_AFTER)
        return min(parsedate_to_datetime(value).timestamp() - time.time(), _LONGEST_RETRY_AFTER)
    except ValueError:
        return 0.0
