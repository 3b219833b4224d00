"""One round of deliveries to one receiver. Each has its own thread, so none waits for another."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from storeywatch.alerts.delivery import Reply, Sender
from storeywatch.domain.alert import Alert
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.jobs import Delivery
from storeywatch.domain.receiver import DeliveryAttempt, Health, Receiver, Route
from storeywatch.domain.settings import ENVIRONMENT_RECEIVER
from storeywatch.store import processes, queues, receivers
from storeywatch.store.database import Command, Database
from storeywatch.store.deliveries import DeliveryQueue
from storeywatch.workers.loop import holding

log = logging.getLogger(__name__)

GIVE_UP_SECONDS = 3 * 86_400
"""Long enough for a receiver that fails on a Friday night."""
_LONGEST_WAIT = 600.0
_ROUND = 20
"""The most deliveries in one round. Slack takes 50 blocks in a message, and each needs two."""
_UNMERGED = 3
"""If more deliveries than this wait for a person, they are merged into one message."""
_PARALLEL = 8
"""Requests at once to one webhook."""
_PACE_SECONDS = 1.0
"""s between messages to people. Slack allows one a second."""
_POLL_SECONDS = 1.0


def backoff(age: float) -> float:
    """Seconds to the next attempt: a quarter of the time since the first."""
    return min(max(1.0, age / 4), _LONGEST_WAIT)


def health_after(route: Route, replies: Sequence[Reply]) -> Health:
    before, now = route.health, time.time()
    paused = now + max(reply.retry_after for reply in replies)
    gone = any(reply.gone for reply in replies)
    if not gone and any(reply.delivered for reply in replies):
        return Health(address=route.address)
    return Health(
        address=route.address,
        failing_since=before.failing_since or now,
        failures=before.failures + 1,
        detail=replies[-1].detail,
        paused_until=paused,
        gone=gone,
    )


class Dispatcher:
    def __init__(
        self, db: Database, environment: Receiver | None, sender: Sender, claim: queues.Claim
    ) -> None:
        self._db = db
        self._environment = environment
        self._sender = sender
        self._claim = claim
        self._queue = DeliveryQueue(claim.ticket)

    def run(self) -> None:
        """If this fails, the claim runs out and the queue is taken up again."""
        try:
            with suppress(UnavailableError):
                with holding(self._db, self._claim):
                    busy = self._round()
                self._queue.release(self._db, self._claim, 0.0 if busy else _POLL_SECONDS)
        except Exception:
            log.exception("a delivery failed", extra={"receiver": self._queue.name})

    def _round(self) -> bool:
        """Whether there was anything to do."""
        name = self._queue.name
        route = receivers.read_routes(self._db, self._environment).get(name)
        if route and route.health.paused_until > time.time():
            return False
        deliveries = self._ready()
        # Another notifier may have been started with this receiver in its environment.
        if route is None and name == ENVIRONMENT_RECEIVER:
            deliveries = [
                each for each in deliveries if time.time() - each.created > GIVE_UP_SECONDS
            ]
        if not deliveries:
            return False
        if route is None or not route.enabled or route.receiver.format == "heartbeat":
            detail = "the receiver is disabled" if route else "no such receiver"
            self._settle(deliveries, Reply(False, detail, gone=True))
            return True
        receiver = route.receiver
        if receiver.format == "webhook":
            with ThreadPoolExecutor(_PARALLEL) as pool:
                replies = list(
                    pool.map(lambda x: self._send(receiver, [x]), deliveries[:_PARALLEL])
                )
        else:
            replies = [
                self._send(receiver, deliveries if len(deliveries) > _UNMERGED else deliveries[:1])
            ]
        if (health := health_after(route, replies)) != route.health:
            receivers.write_health(self._db, name, health)
        if receiver.format != "webhook":
            time.sleep(_PACE_SECONDS)
        return True

    def _ready(self) -> list[Delivery]:
        """The deliveries that are due. One that follows another is postponed until that one is."""
        ready, commands = [], []
        for delivery, wait in self._queue.due(self._db, 5 * _ROUND):
            if wait is None:
                ready.append(delivery)
            else:
                commands += self._queue.postpone(delivery, max(wait, time.time()))
        if commands:
            self._claim.commit(self._db, commands, release=False)
        return ready[:_ROUND]

    def _send(self, receiver: Receiver, deliveries: Sequence[Delivery]) -> Reply:
        reply = self._sender.send(receiver, deliveries)
        self._settle(deliveries, reply)
        return reply

    def _settle(self, deliveries: Sequence[Delivery], reply: Reply) -> None:
        queue, now = self._queue, time.time()
        commands: list[Command] = []
        rows = []
        for delivery in deliveries:
            tried, age = replace(delivery, attempts=delivery.attempts + 1), now - delivery.created
            outcome: Literal["delivered", "retrying", "abandoned"] = "retrying"
            if reply.delivered or reply.gone or age > GIVE_UP_SECONDS:
                outcome = "delivered" if reply.delivered else "abandoned"
                commands += queue.remove(delivery)
            else:
                commands += queue.postpone(tried, now + max(backoff(age), reply.retry_after))
            commands.append(processes.count(self._claim.partition, f"deliveries:{outcome}"))
            alert = Alert.model_validate_json(delivery.alert)
            row = DeliveryAttempt(
                time=now,
                message=delivery.id,
                receiver=queue.name,
                structure=alert.structure,
                alert=alert.id,
                type=delivery.type,
                attempt=tried.attempts,
                outcome=outcome,
                detail=reply.detail,
                kind=alert.kind,
                revision=alert.revision,
                summary=alert.summary,
            )
            rows.append(receivers.log_attempt(row))
            fields = row.model_dump(include={"receiver", "alert", "outcome", "detail"})
            log.log(logging.INFO if reply.delivered else logging.WARNING, "delivery", extra=fields)
        self._claim.commit(self._db, commands, release=False)
        self._db.many(rows)
