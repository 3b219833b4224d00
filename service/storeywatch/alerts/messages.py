"""Deliveries in the form that each kind of receiver takes."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from html import escape

from standardwebhooks.webhooks import Webhook

from storeywatch.domain.alert import Alert
from storeywatch.domain.jobs import Delivery

_JSON = {"content-type": "application/json"}


def alert_of(delivery: Delivery, public_url: str) -> Alert:
    alert = Alert.model_validate_json(delivery.alert)
    return alert.model_copy(update={"link": public_url.rstrip("/") + alert.link})


def webhook(delivery: Delivery, secret: str, public_url: str) -> tuple[dict[str, str], bytes]:
    """Headers and body. Between attempts only the signature and its timestamp change."""
    body = json.dumps(
        {
            "type": delivery.type,
            "timestamp": datetime.fromtimestamp(delivery.created, UTC).isoformat(),
            "data": alert_of(delivery, public_url).model_dump(mode="json"),
        }
    )
    now = datetime.now(UTC)
    headers = {
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(delivery.id, now, body),
    }
    return _JSON | headers, body.encode()


def slack(deliveries: Sequence[Delivery], public_url: str) -> tuple[dict[str, str], bytes]:
    """Users' names go in plain text, where Slack gives no meaning to stars, links or mentions."""
    lines, blocks = [], []
    for delivery in deliveries:
        alert = alert_of(delivery, public_url)
        text = escape(f"{_headline(delivery, alert)}. {_news(alert)}", quote=False)[:3000]
        baseline = f"Baseline {alert.baseline}. " if alert.baseline else ""
        link = f"{baseline}<{escape(alert.link, quote=False)}|See the evidence>"
        lines.append(text)
        blocks += [
            {"type": "section", "text": {"type": "plain_text", "text": text}},
            {"type": "context", "elements": [{"type": "mrkdwn", "text": link}]},
        ]
    return _JSON, json.dumps({"text": "\n".join(lines), "mrkdwn": False, "blocks": blocks}).encode()


def plain(deliveries: Sequence[Delivery], public_url: str) -> tuple[str, str]:
    """A title and a body, for e-mail, SMS and pagers."""
    alerts = [alert_of(delivery, public_url) for delivery in deliveries]
    if len(alerts) == 1:
        return _headline(deliveries[0], alerts[0]), f"{_news(alerts[0])}\n{alerts[0].link}"
    critical = sum(alert.severity == "critical" and alert.state == "firing" for alert in alerts)
    parts = [
        f"{_headline(delivery, alert)}. {_news(alert)}\n{alert.link}"
        for delivery, alert in zip(deliveries, alerts, strict=True)
    ]
    return f"storeywatch: {len(alerts)} messages, {critical} critical", "\n\n".join(parts)


def _headline(delivery: Delivery, alert: Alert) -> str:
    if delivery.type == "event.felt":
        return f"Earthquake at {alert.structure}"
    state: str = "test" if alert.test else alert.severity if alert.state == "firing" else "resolved"
    if delivery.type == "alert.reminder":
        state += ", not acknowledged"
    elif alert.state == "firing" and alert.revision > 1:
        news = [entry.what for entry in alert.timeline if entry.revision == alert.revision]
        state += f", {news[0] if news else 'worse'}"
    return f"{state.capitalize()}: {alert.kind} alert for {alert.structure}"


def _news(alert: Alert) -> str:
    if alert.state == "firing" or not alert.timeline:
        return alert.summary
    end = alert.timeline[-1]
    return f"{end.text.rstrip('.')}{f' ({end.by})' if end.by else ''}. It was: {alert.summary}"
