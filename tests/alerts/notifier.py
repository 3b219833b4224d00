"""The real API, notifier and store in one process, on a clock that a test moves."""

import threading
import time
from contextlib import suppress
from unittest import mock

from benchmarks.service.harness import SECRET
from storeywatch.alerts.delivery import Sender
from storeywatch.alerts.incidents import Incidents
from storeywatch.domain.errors import UnavailableError
from storeywatch.store import findings
from storeywatch.store.database import atomic
from storeywatch.store.keys import ALL_PARTITIONS, structure_keys
from storeywatch.workers.follower import announced
from storeywatch.workers.notify import NotifyWorker
from tests.alerts.findings import event

CRITICAL = ("damage", "drift", "event")


def answers(db):
    with suppress(UnavailableError):
        return db.memory()


class Notifier:
    def __init__(self, db, settings, http):
        self.db, self.http, self.ahead, self.incidents = db, http, 0.0, {}
        with mock.patch.object(db, "wake_signal"):  # nobody sleeps here
            self.worker = NotifyWorker(db, settings, Sender(settings.public_url))

    def add(self, id, **fields):
        channel = {"name": "roof", "level": 1, "direction": "x", "unit": "g"}
        structure = {"id": id, "storeys": [{"height": 3}], "channels": [channel], **fields}
        self.http.put(f"/v1/structures/{id}", json=structure).raise_for_status()
        self.incidents[id] = Incidents(id, [])

    def receiver(self, name, url, **fields):
        kind = {"secret": SECRET} if url.startswith("http") else {"format": "apprise"}
        reply = self.http.put(f"/v1/receivers/{name}", json={"url": url, **kind, **fields})
        return reply.raise_for_status().json()

    def edit(self, name, **fields):
        return self.http.patch(f"/v1/receivers/{name}", json=fields).raise_for_status().json()

    def fire(self, id, kind="damage", summary="Storey 2 has lost 25%", drift=None, **fields):
        """As the predictor would. With `drift`, there is an event behind it."""
        if id not in self.incidents:
            self.add(id)
        keys, now, also = structure_keys(id), time.time(), []
        if drift:
            also, fields["event"] = (
                findings.write_event(keys, event("inspect", drift=drift)),
                "quake",
            )
        severity = "critical" if kind in CRITICAL else "warning"
        self.incidents[id].fire(kind, kind, severity, now, now, summary=summary, **fields)
        self.commit(id, also)
        return self.incidents[id].firing[kind].id

    def worsen(self, id, kind="damage"):
        return self.fire(id, kind, f"Worse at {time.time()}", news="worse")

    def resolve(self, id, kind="damage"):
        self.incidents[id].resolve(kind, time.time(), time.time(), "recovered")
        self.commit(id)

    def commit(self, id, also=()):
        keys, commands = structure_keys(id), list(also)
        for change in self.incidents[id].drain():
            commands += announced(keys, change, time.time())
        self.db.one(*atomic(keys("meta"), commands))

    def _path(self, id, kind):
        return f"/v1/structures/{id}/alerts/{self.incidents[id].firing[kind].id}"

    def alert(self, id, kind="damage"):
        return self.http.get(self._path(id, kind)).json()

    def acknowledge(self, id, kind="damage"):
        self.http.post(f"{self._path(id, kind)}/acknowledge").raise_for_status()

    def silence(self, id, seconds, **fields):
        path = f"/v1/structures/{id}/silences"
        reply = self.http.post(path, json={"seconds": seconds, **fields}).raise_for_status()
        return f"{path}/{reply.json()['id']}"

    def log(self):
        return self.http.get("/v1/deliveries", params={"limit": 1000}).json()["deliveries"]

    def work(self, after=0.0):
        """Lets `after` seconds pass, and then does all that is due."""
        self.ahead += after
        while self.is_due():
            self.worker.turn()
            self.join()

    def join(self):
        for thread in threading.enumerate():
            if thread.name == "dispatcher":
                thread.join()

    def is_due(self):
        queues = [keys(name) for keys in ALL_PARTITIONS for name in ("outbox", "deliveries")]
        return any(self.db.many([("ZCOUNT", key, "-inf", time.time()) for key in queues]))
