"""Messages in the form that each kind of receiver takes."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from html import escape
from itertools import takewhile
from zoneinfo import ZoneInfo

from standardwebhooks.webhooks import Webhook

from storeywatch.alerts.policy import Message
from storeywatch.alerts.rule import duration

_JSON = {"content-type": "application/json"}
_SLACK_SECTION = 3000
"""Characters in a block of text."""
_NAMES_TITLE = "Critical alerts for:"
_LONGEST_NAME = 50
"""Bytes of a building's name in a headline. Opsgenie takes 130 characters in all."""


@dataclass(frozen=True)
class Text:
    title: str
    body: str
    count: int
    """How many of the messages, from the first, it tells of."""


def webhook(message: Message, secret: str, public_url: str) -> tuple[dict[str, str], bytes]:
    """Headers and body."""
    data = message.alert.model_dump(mode="json") | {"link": link(message, public_url)}
    first = datetime.fromtimestamp(message.time, UTC).isoformat()
    body = json.dumps(
        {"type": message.type, "timestamp": first, "escalation": message.is_escalation}
        | {"data": data}
    )
    now = datetime.now(UTC)
    headers = {
        "webhook-id": message.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message.id, now, body),
    }
    return _JSON | headers, body.encode()


def slack(messages: Sequence[Message], public_url: str) -> tuple[dict[str, str], bytes]:
    """Users' names go in plain text, where Slack gives no meaning to stars, links or mentions."""
    lines, blocks = [], []
    for message in messages:
        words = f"{_headline(message)}. {_news(message)}\n{_whereabouts(message)}"
        text = escape(words, quote=False)[:_SLACK_SECTION]
        baseline = f"Baseline {message.alert.baseline}. " if message.alert.baseline else ""
        foot = f"{baseline}<{escape(link(message, public_url), quote=False)}|See the evidence>"
        lines.append(text)
        blocks += [
            {"type": "section", "text": {"type": "plain_text", "text": text}},
            {"type": "context", "elements": [{"type": "mrkdwn", "text": foot}]},
        ]
    return _JSON, json.dumps({"text": "\n".join(lines), "mrkdwn": False, "blocks": blocks}).encode()


def plain(messages: Sequence[Message], public_url: str, room: int) -> Text:
    """For e-mail, SMS and pagers, within `room` bytes of UTF-8 for the title and body together.

    Several messages lose their detail until they fit. If even their headlines do not, it takes
    as many as it can, and of critical ones gives only the buildings' names.
    """
    forms: list[Callable[[Message], str]] = [
        lambda m: f"{_headline(m)}. {_news(m)}\n{_whereabouts(m)}\n{link(m, public_url)}\n",
        lambda m: f"{_headline(m, with_id=True)}. {_news(m)}",
        lambda m: _headline(m, with_id=True),
    ]
    foot = f"{public_url.rstrip('/')}/#/alerts"
    for form in forms:
        lines = _fitting(map(form, messages), room - _size(_digest_title(messages), foot))
        if len(lines) == len(messages):
            break
    urgent = takewhile(lambda message: message.is_urgent, messages)
    names = _fitting(
        (_name(m, with_id=True) for m in urgent), room - _size(_NAMES_TITLE), once=True
    )
    if len(names) > max(len(lines), 1):
        return Text(_NAMES_TITLE, ", ".join(dict.fromkeys(names)), len(names))
    if len(lines) < 2:
        return _single(messages[0], public_url, room)
    return Text(_digest_title(messages[: len(lines)]), "\n".join([*lines, foot]), len(lines))


def _fitting(lines: Iterable[str], room: int, once: bool = False) -> list[str]:
    """The first lines that fit. With `once`, one that is repeated takes no more room."""
    taken: list[str] = []
    for line in lines:
        if (room := room - (0 if once and line in taken else _size(line))) < 0:
            break
        taken.append(line)
    return taken


def link(message: Message, public_url: str) -> str:
    return public_url.rstrip("/") + message.alert.link


def _single(message: Message, public_url: str, room: int) -> Text:
    """The news comes first, but is cut to leave room for the link if half of the room remains."""
    title, news = _cut(_headline(message), room // 2), _news(message)
    rest = [_whereabouts(message), link(message, public_url)]
    while rest and room - _size(title, *rest) < min(_size(news), room // 2):
        del rest[0]
    return Text(title, "\n".join([_cut(news, room - _size(title, *rest)), *rest]), 1)


def _size(*lines: str) -> int:
    return sum(len(line.encode()) + len("\r\n") for line in lines)


def _cut(text: str, most: int) -> str:
    """To `most` bytes."""
    data = text.encode()
    return text if len(data) <= most else data[: max(most - 3, 0)].decode(errors="ignore") + "..."


def _digest_title(messages: Sequence[Message]) -> str:
    if len({message.alert.structure for message in messages}) == 1:
        return f"{_headline(messages[0])}, and {len(messages) - 1} more"
    return f"storeywatch: {len(messages)} messages, {sum(m.is_urgent for m in messages)} critical"


def _name(message: Message, with_id: bool) -> str:
    building = message.review.building
    name = _cut(" ".join((building.name or building.id).split()), _LONGEST_NAME)
    return f"{name} ({building.id})" if with_id and name != building.id else name


def _headline(message: Message, with_id: bool = False) -> str:
    alert, name = message.alert, _name(message, with_id)
    if alert.test:
        return f"Test alert for {name}" if name else "Test alert"
    if message.type == "event.felt":
        return f"Earthquake at {name}"
    state: str = alert.severity
    if alert.state == "resolved":
        state = f"{state}, already resolved" if message.is_first else "resolved"
    elif message.unanswered is not None:
        state += ", not acknowledged"
    elif alert.revision > 1 and not message.is_first:
        news = [entry.what for entry in alert.timeline if entry.revision == alert.revision]
        state += f", {news[0] if news else 'worse'}"
    return f"{state.capitalize()}: {alert.kind} alert for {name}"


def _news(message: Message) -> str:
    alert, review = message.alert, message.review
    if alert.state == "firing":
        if message.unanswered is not None:
            return (
                f"Nobody has acknowledged this for {duration(message.unanswered)}. {alert.summary}"
            )
        answer = alert.acknowledged
        return f"{alert.summary}. Acknowledged by {answer.by}" if answer else alert.summary
    end = next(entry for entry in reversed(alert.timeline) if entry.what == "resolved")
    text = f"{end.text.rstrip('.')}{f' ({end.by})' if end.by else ''}. It was: {alert.summary}"
    others = [each for each in review.building.firing if review.receiver.wants(each)]
    kinds = sorted({each.kind for each in others if each.severity == "critical"})
    return f"Still critical: {', '.join(kinds)}. {text}" if kinds else text


def _whereabouts(message: Message) -> str:
    """Where and when, in the building's own time zone."""
    building, started = message.review.building, message.alert.started
    name = f"{building.name} ({building.id})" if building.name else building.id
    try:
        moment = datetime.fromtimestamp(started, ZoneInfo(building.timezone or "UTC"))
        since = f"since {moment:%Y-%m-%d %H:%M:%S %Z}"
    except (ValueError, OverflowError):  # a sensor's clock can be off the calendar
        since = f"since Unix time {started:.0f}"
    return ", ".join(filter(None, (name, building.address, since)))
