"""An alert as the request that a receiver gets."""

import json
from datetime import UTC, datetime
from html import escape

from standardwebhooks.webhooks import Webhook

from storeywatch.domain.alert import Alert, Receiver
from storeywatch.domain.jobs import Notification


def compose(
    notification: Notification, receiver: Receiver, public_url: str
) -> tuple[dict[str, str], bytes]:
    """Headers and body. Between attempts only the signature and its timestamp change."""
    alert = Alert.model_validate_json(notification.alert)
    alert = alert.model_copy(update={"link": public_url.rstrip("/") + alert.link})
    headers = {"content-type": "application/json"}
    if receiver.format == "slack":
        return headers, json.dumps(_slack(alert)).encode()
    body = json.dumps(
        {
            "type": f"alert.{alert.state}",
            "timestamp": datetime.fromtimestamp(notification.created, UTC).isoformat(),
            "data": alert.model_dump(mode="json"),
        }
    )
    now = datetime.now(UTC)
    headers["webhook-id"] = notification.id
    headers["webhook-timestamp"] = str(int(now.timestamp()))
    headers["webhook-signature"] = Webhook(receiver.secret or "").sign(notification.id, now, body)
    return headers, body.encode()


def _slack(alert: Alert) -> dict[str, object]:
    """Users' names go in plain text, where Slack gives no meaning to stars, links or mentions."""
    state = "Test" if alert.test else alert.severity if alert.state == "firing" else "resolved"
    text = f"{state.capitalize()}: {alert.kind} alert for {alert.structure}. {alert.summary}"
    text = escape(text, quote=False)
    baseline = f"Baseline {alert.baseline}. " if alert.baseline else ""
    link = f"{baseline}<{escape(alert.link, quote=False)}|See the evidence>"
    return {
        "text": text,
        "mrkdwn": False,
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text[:3000]}},
            {"type": "context", "elements": [{"type": "mrkdwn", "text": link}]},
        ],
    }
