"""The `notify` role: hands changes to the receivers' queues, and starts their dispatchers."""

import logging
import threading
import time

from msgspec.structs import replace

from storeywatch.alerts.delivery import Sender
from storeywatch.domain.alert import Alert
from storeywatch.domain.errors import UnavailableError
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
        if change := queues.claim(db, "outbox"):
            self._hand_out(change)
        if receiver := queues.claim(db, "deliveries"):
            dispatcher = Dispatcher(db, self._settings.webhook, self._sender, receiver)
            threading.Thread(target=dispatcher.run, name="dispatcher", daemon=True).start()
        if not change and not receiver:
            self._wake_signal.wait(_IDLE_SECONDS)

    def _routes(self) -> list[Route]:
        routes = receivers.read_routes(self._db, self._settings.webhook).values()
        return [route for route in routes if route.enabled and route.receiver.format != "heartbeat"]

    def _hand_out(self, claim: queues.Claim) -> None:
        """If this fails, the claim runs out and the ticket is taken up again."""
        try:
            changes, done = outbox.read(self._db, claim)
            # A receiver that has heard of an alert learns of its end from the alert itself.
            changes = [each if _is_firing(each) else replace(each, alert="") for each in changes]
            self._db.many(
                [
                    DeliveryQueue(route.name).post(own)
                    for route in self._routes()
                    if (own := [x for x in changes if route.receiver.covers(x.structure)])
                ]
            )
            claim.commit(self._db, done)
        except UnavailableError:
            raise
        except Exception:
            log.exception("a notification failed", extra={"ticket": claim.ticket})


def _is_firing(change: Notification) -> bool:
    return bool(change.alert) and Alert.model_validate_json(change.alert).state == "firing"


def run(settings: Settings) -> None:
    db, sender = open_store(settings), Sender(settings.public_url)
    worker = NotifyWorker(db, settings, sender)
    watchdog = Watchdog(db, settings.webhook, sender)
    threading.Thread(target=keep_running, args=[watchdog.turn], daemon=True).start()
    start_heartbeat(db, settings.worker_name("notify"), worker.is_well)
    keep_running(worker.turn)
