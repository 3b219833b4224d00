"""Sends deliveries to one receiver, once."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from storeywatch.alerts import messages
from storeywatch.domain.jobs import Delivery
from storeywatch.domain.receiver import Receiver

TIMEOUT_SECONDS = 20.0
"""Standard Webhooks asks for 15 to 30."""
_LONGEST_RETRY_AFTER = 3600.0

logging.getLogger("apprise").setLevel(logging.CRITICAL)  # its messages may quote the URL


@dataclass(frozen=True)
class Reply:
    delivered: bool
    detail: str
    retry_after: float = 0.0
    gone: bool = False


def is_service(url: str) -> bool:
    """Whether Apprise can send to this URL."""
    from apprise import Apprise  # it loads 150 plugins, which most installations never need

    return Apprise.instantiate(url) is not None


class Sender:
    """Several threads may share one."""

    def __init__(self, public_url: str) -> None:
        self._public_url = public_url
        limits = httpx.Limits(max_connections=None)  # or receivers that hang would use them up
        self._http = httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=False, limits=limits)

    def send(self, receiver: Receiver, deliveries: Sequence[Delivery]) -> Reply:
        """Sends them as one message. A webhook takes only one delivery, and a heartbeat none."""
        match receiver.format:
            case "webhook":
                signed = messages.webhook(deliveries[0], receiver.secret or "", self._public_url)
                return self._request("POST", receiver, *signed)
            case "slack":
                return self._request(
                    "POST", receiver, *messages.slack(deliveries, self._public_url)
                )
            case "heartbeat":
                return self._request("GET", receiver, {}, b"")
            case "apprise":
                return self._apprise(receiver, deliveries)

    def _request(
        self, method: str, receiver: Receiver, headers: dict[str, str], body: bytes
    ) -> Reply:
        try:
            with self._http.stream(method, str(receiver.url), headers=headers, content=body) as got:
                wait = _retry_after(got.headers.get("retry-after", ""))
                return Reply(
                    got.is_success, f"HTTP {got.status_code}", wait, got.status_code == 410
                )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return Reply(False, type(error).__name__)  # its text may hold the URL

    def _apprise(self, receiver: Receiver, deliveries: Sequence[Delivery]) -> Reply:
        from apprise import Apprise, NotifyFormat, NotifyType

        title, body = messages.plain(deliveries, self._public_url)
        live = [
            delivery
            for delivery in deliveries
            if delivery.type in ("alert.firing", "alert.reminder")
        ]
        kind = NotifyType.WARNING if live else NotifyType.SUCCESS
        if any(delivery.urgent for delivery in live):
            kind = NotifyType.FAILURE
        result = Apprise(str(receiver.url)).notify(
            body, title, kind, body_format=NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS
        )
        return Reply(bool(result), f"Apprise: {result.status.name.lower()}")


def _retry_after(value: str) -> float:
    try:
        if value.isdigit():
            return min(int(value), _LONGEST_RETRY_AFTER)
        return min(parsedate_to_datetime(value).timestamp() - time.time(), _LONGEST_RETRY_AFTER)
    except ValueError:
        return 0.0
