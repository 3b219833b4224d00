"""The `notify` role: hands changes to the receivers' queues, and starts their dispatchers."""

import logging
import threading
import time

from msgspec.structs import replace
from pydantic import ValidationError

from storeywatch.alerts.delivery import Sender
from storeywatch.domain.alert import Alert
from storeywatch.domain.jobs import Notification
from storeywatch.domain.receiver import Route
from storeywatch.domain.settings import Settings
from storeywatch.store import outbox, queues, receivers
from storeywatch.store.database import Database
from storeywatch.store.deliveries import DeliveryQueue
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
            db.many([DeliveryQueue(route.name).post([outbox.nudge()]) for route in self._routes()])
            self._started = True
        self._hand_out()
        if receiver := queues.claim(db, "deliveries"):
            dispatcher = Dispatcher(db, self._settings.webhook, self._sender, receiver)
            threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
        else:
            self._wake_signal.wait(_IDLE_SECONDS)

    def _routes(self) -> list[Route]:
        routes = receivers.read_routes(self._db, self._settings.webhook).values()
        return [route for route in routes if route.enabled and route.receiver.format != "heartbeat"]

    def _hand_out(self) -> None:
        changes, done = outbox.read(self._db)
        if not changes:
            return
        # A receiver that has heard of an alert learns of its end from the alert itself.
        changes = [each if _is_firing(each) else replace(each, alert="") for each in changes]
        self._db.many(
            [
                DeliveryQueue(route.name).post(own)
                for route in self._routes()
                if (own := [each for each in changes if route.receiver.covers(each.structure)])
            ]
        )
        self._db.many(done)


def _is_firing(change: Notification) -> bool:
    """One that cannot be read must not block the outbox."""
    try:
        return bool(change.alert) and Alert.model_validate_json(change.alert).state == "firing"
    except ValidationError:
        log.exception("a notification cannot be read", extra={"structure": change.structure})
        return False


def run(settings: Settings) -> None:
    db, sender = open_store(settings), Sender(settings.public_url)
    worker = NotifyWorker(db, settings, sender)
    watchdog = Watchdog(db, settings.webhook, sender)
    threading.Thread(target=keep_running, args=[watchdog.turn], daemon=True).start()
    start_heartbeat(db, settings.worker_name("notify"), worker.is_well)
    keep_running(worker.turn)
