"""The `notify` role: routes each notification, and delivers it until the receiver takes it."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Literal

import httpx
from msgspec.structs import replace

from storeywatch.alerts.messages import compose
from storeywatch.domain.alert import Alert, DeliveryAttempt, Receiver
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.jobs import Notification
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER, Settings
from storeywatch.store import alerts, outbox, processes, queues
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.workers.loop import holding, keep_running, start_heartbeat

log = logging.getLogger(__name__)

GIVE_UP_SECONDS = 3 * 86_400
"""Long enough for a receiver that fails on a Friday night."""
_SENDERS = 32
_TIMEOUT_SECONDS = 10.0
_LONGEST_WAIT = 600.0
_SILENCE_CHECK_SECONDS = 2.0


@dataclass(frozen=True)
class _Reply:
    delivered: bool
    detail: str
    retry_after: float = 0.0


def backoff(age: float) -> float:
    """Seconds to the next attempt: a quarter of those since the first, so ever more."""
    return min(max(1.0, age / 4), _LONGEST_WAIT)


class NotifyWorker:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings
        self._doorbell = db.doorbell("notify")
        self._http = httpx.Client(timeout=_TIMEOUT_SECONDS, follow_redirects=False)
        self._pool = ThreadPoolExecutor(_SENDERS)
        self._free = threading.Semaphore(_SENDERS)

    def turn(self) -> None:
        with self._free:  # only this thread takes a place, so one stays free until below
            self._doorbell.wait(0)
        if claim := queues.claim(self._db, "outbox"):
            self._free.acquire()
            self._pool.submit(self._handle, claim)
        else:
            self._doorbell.wait(1.0)

    def _handle(self, claim: queues.Claim) -> None:
        """If this fails, the claim runs out and the notification is taken up again."""
        try:
            with suppress(UnavailableError), holding(self._db, claim):
                notification = outbox.read_notification(self._db, claim)
                follows, receiver = notification.follows, notification.receiver
                if follows and outbox.is_waiting(self._db, claim.partition, follows, receiver):
                    wait = backoff((time.time() - notification.created) / 10)
                    outbox.replace(self._db, claim, [notification], wait)
                elif receiver is None:
                    self._route(claim, notification)
                else:
                    self._deliver(claim, notification, receiver)
        except Exception:
            log.exception("a notification failed")
        finally:
            self._free.release()

    def _receivers(self) -> dict[str, Receiver]:
        receivers = outbox.read_receivers(self._db)
        if self._settings.webhook:
            receivers[ENVIRONMENT_RECEIVER] = self._settings.webhook
        return receivers

    def _route(self, claim: queues.Claim, notification: Notification) -> None:
        """A silence holds a firing alert back. If it resolves meanwhile, nobody hears of it."""
        db, keys = self._db, structure_keys(notification.structure)
        alert = Alert.model_validate_json(notification.alert)
        wanted = alert.state == "firing" or alerts.was_told(db, keys, alert.id)
        if alert.state == "firing" and not alert.test:
            silences = alerts.read_silences(db, keys)
            silenced = any(alert.kind in silence.kinds for silence in silences)
            if silenced or notification.attempts:
                wanted = alert.id in [each.id for each in alerts.read_firing(db, [keys])[0]]
            if silenced and wanted:
                held = replace(notification, attempts=1)
                outbox.replace(db, claim, [held], _SILENCE_CHECK_SECONDS)
                return
        copies = [
            replace(notification, receiver=name, attempts=0, routed=time.time())
            for name, receiver in self._receivers().items()
            if wanted and receiver.wants(alert)
        ]
        told = [alerts.mark_told(keys, alert)] if wanted and not alert.test else []
        outbox.replace(db, claim, copies, also=told)

    def _deliver(self, claim: queues.Claim, notification: Notification, name: str) -> None:
        receiver = self._receivers().get(name)
        reply = (
            self._send(notification, receiver) if receiver else _Reply(False, "no such receiver")
        )
        age = time.time() - notification.routed
        # Another notifier may have been given the environment's receiver, though this one was not.
        hopeless = age > GIVE_UP_SECONDS or not (receiver or name == ENVIRONMENT_RECEIVER)
        outcome: Literal["delivered", "retrying", "abandoned"]
        outcome = "delivered" if reply.delivered else "abandoned" if hopeless else "retrying"
        tried = replace(notification, attempts=notification.attempts + 1)
        counted = [processes.count(claim.partition, f"deliveries:{outcome}")]
        wait = max(backoff(age), reply.retry_after)
        outbox.replace(self._db, claim, [tried] if outcome == "retrying" else [], wait, counted)
        alert = Alert.model_validate_json(notification.alert)
        attempt = DeliveryAttempt(
            time=time.time(),
            message=notification.id,
            receiver=name,
            structure=alert.structure,
            alert=alert.id,
            type=f"alert.{alert.state}",
            attempt=tried.attempts,
            outcome=outcome,
            detail=reply.detail,
        )
        outbox.log_attempt(self._db, attempt)
        fields = {"receiver": name, "alert": alert.id, "outcome": outcome, "detail": reply.detail}
        log.log(logging.INFO if reply.delivered else logging.WARNING, "delivery", extra=fields)

    def _send(self, notification: Notification, receiver: Receiver) -> _Reply:
        headers, body = compose(notification, receiver, self._settings.public_url)
        try:
            with self._http.stream("POST", str(receiver.url), headers=headers, content=body) as got:
                wait = _retry_after(got.headers.get("retry-after", ""))
                return _Reply(got.is_success, f"HTTP {got.status_code}", wait)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return _Reply(False, type(error).__name__)  # its text may hold the URL


def _retry_after(value: str) -> float:
    try:
        seconds = int(value) if value.isdigit() else _until(value)
    except ValueError:
        return 0.0
    return min(seconds, 6 * _LONGEST_WAIT)


def _until(date: str) -> float:
    return parsedate_to_datetime(date).timestamp() - time.time()


def run(settings: Settings) -> None:
    db = Database(settings.redis_url)
    start_heartbeat(db, settings.worker_name("notify"))
    keep_running(NotifyWorker(db, settings).turn)
