"""Tells outside dead-man's switches that the whole service works. They alert when that stops."""

import threading
import time
from contextlib import suppress

from storeywatch.alerts.delivery import Sender, health_after, recipients
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.receiver import Receiver, Route
from storeywatch.store import partitions, processes, receivers
from storeywatch.store.database import Database

BEAT_SECONDS = 60.0
_LOOK_SECONDS = 2.0
"""So that a new switch gets its first beat at once."""
_MOST_LAG = 60.0
"""s for which a frame may wait for a predictor: an alert is promised within a minute."""


class Watchdog:
    def __init__(self, db: Database, environment: Receiver | None, sender: Sender) -> None:
        self._db = db
        self._environment = environment
        self._sender = sender
        self._beaten: dict[str, float] = {}

    def turn(self) -> None:
        routes = receivers.read_routes(self._db, self._environment).values()
        now = time.monotonic()
        self._beaten = {key: at for key, at in self._beaten.items() if now - at < BEAT_SECONDS}
        due = [
            route
            for route in routes
            if route.receiver.format == "heartbeat"
            and route.enabled
            and route.address not in self._beaten
        ]
        for route in due if due and self.all_is_well() else ():
            self._beaten[route.address] = now
            threading.Thread(target=self._beat, args=[route], daemon=True).start()
        time.sleep(_LOOK_SECONDS)

    def all_is_well(self) -> bool:
        running = all(processes.count_by_role(self._db).values())
        oldest = partitions.oldest_unread(self._db)
        keeping_up = oldest is None or time.time() - oldest < _MOST_LAG
        return running and keeping_up and not self._db.is_full()

    def _beat(self, route: Route) -> None:
        [recipient] = recipients(route.receiver)
        health = health_after(route, [(recipient, self._sender.beat(route.receiver))], time.time())
        with suppress(UnavailableError):
            receivers.write_health(self._db, route.name, health)
