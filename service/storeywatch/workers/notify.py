"""The `notify` role: applies the notification policy, and starts each receiver's dispatcher."""

import logging
import math
import threading
import time

from storeywatch.alerts.delivery import Sender
from storeywatch.alerts.policy import Policy
from storeywatch.domain.alert import Alert
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.jobs import Notification
from storeywatch.domain.settings import Settings
from storeywatch.store import alerts, deliveries, outbox, queues, receivers, structures
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.migrations import open_store
from storeywatch.workers.dispatch import Dispatcher
from storeywatch.workers.loop import keep_running, start_heartbeat
from storeywatch.workers.watchdog import Watchdog

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5
_HUNG_SECONDS = 60.0
"""A turn this long stops the heartbeat, so that the process is replaced."""


class NotifyWorker:
    def __init__(self, db: Database, settings: Settings, sender: Sender) -> None:
        self._db = db
        self._settings = settings
        self._sender = sender
        self._wake_signal = db.wake_signal("notify")
        self._started = False
        self._turned = time.monotonic()

    def is_well(self) -> bool:
        return time.monotonic() < self._turned + _HUNG_SECONDS

    def turn(self) -> None:
        db, self._turned = self._db, time.monotonic()
        self._wake_signal.wait(0)
        if not self._started:  # this process may have been given a new receiver
            outbox.review_firing(db, structures.list_structures(db))
            self._started = True
        if change := queues.claim(db, "outbox") or queues.claim(db, "reviews"):
            self._handle(change)
        if receiver := queues.claim(db, "deliveries"):
            dispatcher = Dispatcher(db, self._settings.webhook, self._sender, receiver)
            threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
        if not change and not receiver:
            self._wake_signal.wait(_IDLE_SECONDS)

    def _handle(self, claim: queues.Claim) -> None:
        """If this fails, the claim runs out and the ticket is taken up again."""
        try:
            if claim.queue == "reviews":
                again = self._review(structure_keys(claim.ticket), None)
                later: Command = ("ZADD", claim.key, again, claim.ticket)
                claim.commit(
                    self._db, [later if again < math.inf else ("ZREM", claim.key, claim.ticket)]
                )
            elif notification := outbox.read_notification(self._db, claim):
                claim.commit(self._db, [*outbox.done(claim), *self._route(notification)])
        except UnavailableError:
            raise
        except Exception:
            log.exception("a notification failed", extra={"ticket": claim.ticket})

    def _route(self, notification: Notification) -> list[Command]:
        keys = structure_keys(notification.structure)
        again = self._review(keys, notification)
        return outbox.review(keys, again) if again < math.inf else []

    def _review(self, keys: StructureKeys, notification: Notification | None) -> float:
        """Tells a structure's receivers what they do not know. Returns when to look again."""
        db = self._db
        routes = receivers.read_routes(db, self._settings.webhook).values()
        history, stored = outbox.read_notification_log(db, keys)
        silences = alerts.read_silences(db, [keys])
        policy = Policy(
            history, [route for route in routes if route.enabled], silences, time.time()
        )
        changed = Alert.model_validate_json(notification.alert) if notification else None
        ids = [*(t.id for t in history.values() if t.alert), *([changed.id] if changed else [])]
        [firing] = alerts.read_firing(db, [keys])
        [known] = alerts.read_alerts(db, [(keys, ids)])
        present = {alert.id: alert for alert in (*firing, *known)}
        if notification and changed:
            policy.forward(changed, notification.created, present)
        policy.review([alert for alert in present.values() if alert.state == "firing"], present)
        deliveries.post(db, policy.deliveries)
        if outbox.write_notification_log(db, keys, history, stored):
            return policy.again
        return self._review(keys, notification)


def run(settings: Settings) -> None:
    db, sender = open_store(settings), Sender(settings.public_url)
    worker = NotifyWorker(db, settings, sender)
    watchdog = Watchdog(db, settings.webhook, sender)
    threading.Thread(target=keep_running, args=[watchdog.turn], daemon=True).start()
    start_heartbeat(db, settings.worker_name("notify"), worker.is_well)
    keep_running(worker.turn)
