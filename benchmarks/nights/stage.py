"""The service's roles in one process, on a real store, under a wall clock that we turn.

So nine minutes pass in a few seconds, and a role can be stopped between its work and its commit.
"""

import shutil
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from unittest import mock

from benchmarks.nights.night import FRAME, SECONDS, Truth, commissioned, transmit
from benchmarks.service.harness import SECRET, Receiver, wait_for
from storeywatch.alerts.delivery import Sender
from storeywatch.api.status import status_of
from storeywatch.domain.alert import Remark
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.settings import Settings
from storeywatch.store import partitions, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.store.ingest import Intake, Receipt
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import read_overviews
from storeywatch.workers.follower import Follower
from storeywatch.workers.notify import NotifyWorker
from storeywatch.workers.refit import RefitWorker

START = 4_000_000_020.0
"""Ahead of the store's own clock, so that the ids of its stream can be made to follow ours."""
KEYS = structure_keys("tower")


@dataclass(frozen=True)
class Outcome:
    truth: Truth
    critical: list[dict]
    """The critical alerts that the receiver was sent as firing."""
    first: float | None
    """When the first of them came, in s from the start of the night."""
    condition: str


class _Store(Database):
    def wake_signal(self, role):
        """Nobody sleeps here."""
        return mock.Mock(wait=lambda seconds: set())


@contextmanager
def staged(folder):
    with ExitStack() as stack:
        server = EmbeddedServer(folder, None, stack)
        process = stack.enter_context(subprocess.Popen([*server.command, "--appendonly", "no"]))
        stack.callback(process.terminate)
        db = _Store(server.url)
        wait_for(lambda: _answers(db))
        receiver = stack.enter_context(Receiver())
        settings = Settings(
            instance="nights",
            roles=(),
            redis_url=server.url,
            archive_dir=folder / "archive",
            public_url="http://127.0.0.1",
            webhook={"url": f"{receiver.url}/hook", "secret": SECRET},
        )
        yield Stage(db, settings, receiver)


def _answers(db):
    with suppress(UnavailableError):
        return db.memory()


class Stage:
    def __init__(self, db, settings, receiver):
        self.db, self.settings, self.receiver = db, settings, receiver
        self.refit = RefitWorker(db, Archive(settings.archive_dir))
        self.notify = NotifyWorker(db, settings, Sender(settings.public_url))
        self.now = START
        self.predictor = None

    def play(self, night):
        truth, frames = transmit(night, START)
        self.now, self.predictor, first = START, None, None
        with mock.patch.object(time, "time", self._clock):
            self._begin(night)
            intake = Intake(self.db)
            for second in range(FRAME, SECONDS + 1, FRAME):
                self.now = START + second
                self.db.one("XSETID", KEYS.partition("stream"), f"{self.now * 1000:.0f}-0")
                dying = {role for role, at, _ in night.kills if at <= second < at + FRAME}
                down = {role for role, at, until in night.kills if at <= second < until} - dying
                due = [frame for at, frame in frames if at < second and "api" not in down]
                for stored in intake.store([(KEYS.id, frame.to_binary()) for frame in due]):
                    assert isinstance(stored, Receipt), stored
                if "api" not in dying:  # or the replies are lost, and the frames are sent again
                    del frames[: len(due)]
                self._work(dying, down)
                first = first or (second if self._critical() else None)
            condition = status_of(read_overviews(self.db, [KEYS.id])[0], self.now).condition
        return Outcome(truth, self._critical(), first, condition)

    def _clock(self):
        return self.now

    def _begin(self, night):
        self.db.one("EVAL", "redis.call('FLUSHALL')", 1, KEYS("meta"))
        shutil.rmtree(self.settings.archive_dir, ignore_errors=True)
        self.receiver.requests.clear()
        structure, baseline = commissioned(night.layout)
        remark = Remark(by="engineer", time=self.now)
        version = structures.BaselineVersion(
            id=baseline.id, created=remark, source="wind", summary={}, structure=structure
        )
        structures.put_structure(self.db, structure)
        structures.activate(self.db, KEYS.id, version, remark, baseline.to_bytes())

    def _work(self, dying, down):
        if "predict" not in down:
            self._predict(commit="predict" not in dying)
        for role, worker, waiting in (
            ("refit", self.refit, ("first", "urgent", "routine")),
            ("notify", self.notify, ("outbox", "deliveries")),
        ):
            if role in dying:  # it takes its tickets with it
                for queue in waiting:
                    queues.claim(self.db, queue)
            while role not in down | dying and self._is_due(waiting):
                worker.turn()
                for thread in threading.enumerate():
                    if thread.name == "dispatcher":
                        thread.join()

    def _is_due(self, names):
        receiver = structure_keys("environment").partition
        keys = [(receiver if name == "deliveries" else KEYS.partition)(name) for name in names]
        return any(self.db.many([("ZCOUNT", key, "-inf", self.now) for key in keys]))

    def _predict(self, commit):
        db = self.db
        if self.predictor is None:
            [(lease, _)] = partitions.acquire(db, [KEYS.partition.number])
            self.predictor = lease, Follower(db, KEYS.id, self.now)
        lease, follower = self.predictor
        [batch] = partitions.read(db, [lease])
        caught_up = not partitions.is_full(batch)
        commands = follower.follow(batch, self.now, caught_up=caught_up, full=False)
        if commit:
            db.one(*partitions.commit(lease, batch, commands))
        else:
            self.predictor = None

    def _critical(self):
        sent = [hook["data"] for hook in self.receiver.accepted(KEYS.id)]
        return [a for a in sent if (a["severity"], a["state"]) == ("critical", "firing")]
