"""Kills, failovers and slot migrations on a replicated Cluster, while buildings stream to it."""

import itertools
import json
import random
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import httpx
import numpy as np
import psutil

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.cluster import Cluster
from benchmarks.service.harness import Receiver, Service, wait_for
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.frames import Frame
from storeywatch.domain.record import Record
from storeywatch.prediction.whole_record import streamed
from storeywatch.store import blocks
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys

RATE, ROWS = 100, 25
NAMES = ("ground", "f1", "f2", "f3")
ROLES = ("api", "predict", "refit", "notify")
MIX = {"migration": 10, "failover": 4, "role killed": 4, "primary killed": 1, "host killed": 1}
"""Of every 20 faults."""
_FLAPPING = "flapping"
"""A building that falls silent again and again, so that predictors keep committing alerts."""


@dataclass
class Outcome:
    recoveries: dict[str, list[float]]
    """For each fault of each kind, s until every building was predicted past its end."""
    samples: int
    lost: int
    """Acknowledged channel-samples that are not stored as sent."""
    unpredicted: int
    """Samples whose prediction is missing, or is not that of an uninterrupted run."""
    alerts: int
    undelivered: int
    errors: int
    """Tracebacks in the logs."""


class Site:
    """Two hosts that each run every role, their Cluster, and the senders."""

    def __init__(self, stack, folder, baseline, buildings, seed):
        self.rng, self.stop = random.Random(seed), threading.Event()
        self.cluster = stack.enter_context(Cluster(folder / "cluster"))
        self.receiver = stack.enter_context(Receiver())
        self.hosts = [
            stack.enter_context(
                Service(folder, "--redis-url", node.url, environment=self.receiver.environment)
            )
            for node in self.cluster.nodes[:2]
        ]
        self.db, self.predictors = Database(self.cluster.url), baseline.predictors
        self.ids = [f"building-{number}" for number in range(buildings)]
        for id in self.ids:
            self.hosts[0].add(shear_structure(id=id, monitor={"retention": 86_400}), baseline)
        channel = {"name": "ground", "level": 0, "direction": "x", "unit": "g"}
        self.hosts[0].add(shear_structure(id=_FLAPPING, channels=[channel], monitor={"silence": 2}))
        self.acknowledged = {id: [] for id in self.ids}
        self.test_alerts = []
        self.victims = itertools.cycle(ROLES)
        self.failures = []
        self.senders = [self._start(self._stream, id) for id in self.ids]
        self.senders.append(self._start(self._raise_alerts))
        stack.callback(self.finish)

    def _start(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except Exception as error:
                self.failures.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def finish(self):
        self.stop.set()
        for sender in self.senders:
            sender.join()

    def _post(self, id, path, body=b""):
        """Tries the hosts in turn, as a sender behind a load balancer does."""
        hosts = itertools.cycle(random.sample(self.hosts, 2))

        def accepted():
            with suppress(httpx.TransportError):
                url = f"/v1/structures/{id}{path}"
                reply = next(hosts).http.post(url, content=body, timeout=2)
                assert reply.status_code in (202, 503), reply.text
                return reply.status_code == 202 and reply

        return wait_for(accepted, pause=0.1)

    def _stream(self, id):
        """In real time. After an outage it sends all that it has kept, as one frame."""
        rng, origin, sent = np.random.default_rng(list(id.encode())), int(time.time()), 0
        while not self.stop.wait(ROWS / RATE):
            rows = np.arange(sent, int((time.time() - origin) * RATE))
            frame = Frame(origin + rows / RATE, NAMES, 1e-3 * rng.standard_normal((4, len(rows))))
            self._post(id, "/samples", frame.to_binary())
            self.acknowledged[id].append(frame)
            sent += len(rows)

    def _raise_alerts(self):
        for turn in itertools.count():
            if self.stop.wait(0.5):
                return
            self.test_alerts.append(
                self._post(self.ids[turn % len(self.ids)], "/alerts/test").json()
            )
            if turn % 8 == 0:
                frame = Frame(np.array([time.time()]), ("ground",), np.zeros((1, 1)))
                self._post(_FLAPPING, "/samples", frame.to_binary())

    def is_predicted(self, until):
        assert not self.failures, self.failures
        with suppress(UnavailableError):
            keys = [structure_keys(id)("residuals") for id in self.ids]
            return all(self.db.many([("ZRANGEBYSCORE", k, until, "+inf") for k in keys]))

    def suffer(self, kind):
        """Returns the s from the fault until every building is predicted past the time it ended."""
        cluster, host, repair = self.cluster, self.rng.choice(self.hosts), lambda: None
        key = structure_keys(self.rng.choice([*self.ids, _FLAPPING]))("meta")
        if kind in ("role killed", "host killed"):  # one of each role is left
            wait_for(lambda: all(each.is_ready() for each in self.hosts))
        began = time.time()
        match kind:
            case "migration":
                cluster.migrate(self.rng.choice([key] * 9 + ["{all}"]), lambda: time.sleep(0.01))
            case "failover":
                cluster.fail_over(cluster.slot_of(key)[1])
            case "primary killed":
                repair = cluster.crash(cluster.slot_of(key)[1]).start
            case "role killed":
                role = next(self.victims)
                with suppress(psutil.NoSuchProcess):
                    wait_for(lambda: host.child(role)).kill()
            case "host killed":
                host.kill()
                repair = lambda: host.start(wait=False)  # noqa: E731
        ended = time.time()
        wait_for(lambda: self.is_predicted(ended), pause=0.05)
        took = time.time() - began
        repair()
        cluster.settle()
        return took

    def count_samples(self):
        samples = lost = unpredicted = 0
        for id, frames in self.acknowledged.items():
            keys = structure_keys(id)
            stored = blocks.read_samples(self.db, keys, 0, 2 * time.time()).channels
            for row, name in enumerate(NAMES):
                sent = np.concatenate([frame.time + 1j * frame.values[row] for frame in frames])
                samples += len(sent)
                lost += len(np.setdiff1d(sent, stored[name].time + 1j * stored[name].values))
            for predictor in self.predictors:
                name = predictor.channel
                found = blocks.read_residuals(self.db, keys, name, stored[name]).values
                expected = streamed(predictor, Record(stored)).residual.astype("f4")
                unpredicted += int(((found != expected) & np.isfinite(expected)).sum())
        return samples, lost, unpredicted

    def count_alerts(self):
        raised = {alert["id"]: alert for alert in self.test_alerts}
        for id in (*self.ids, _FLAPPING):
            raised |= {a["id"]: a for a in self.hosts[0].get(id, "/alerts", limit=1000)["alerts"]}

        def undelivered():
            bodies = [json.loads(body) for _, _, body, _ in list(self.receiver.requests)]
            return raised.keys() - {b["data"]["id"] for b in bodies if b["type"] == "alert.firing"}

        with suppress(AssertionError):
            wait_for(lambda: not undelivered(), 40)
        for id in undelivered():
            print(f"Not delivered: {raised[id]}")
        return len(raised), len(undelivered())


def fault_run(folder, baseline, kinds, seconds=np.inf, buildings=8, seed=0):
    """Suffers the `kinds` one after another, and begins none after `seconds`."""
    recoveries = defaultdict(list)
    with ExitStack() as stack:
        site = Site(stack, folder, baseline, buildings, seed)
        started = time.time()
        wait_for(lambda: site.is_predicted(started))
        for kind in kinds:
            if time.time() > started + seconds:
                break
            recoveries[kind].append(site.suffer(kind))
        wait_for(lambda: all(host.is_ready() for host in site.hosts))
        site.finish()
        last = {id: frames[-1].time[-1] for id, frames in site.acknowledged.items()}
        for id, until in last.items():
            site.hosts[0].followed(id, until)
        errors = [
            text for host in site.hosts for text in host.log.read_text().split("Traceback")[1:]
        ]
        for text in errors:
            print(f"Traceback{text[:4000]}")
        return Outcome(dict(recoveries), *site.count_samples(), *site.count_alerts(), len(errors))


def drawn(count, seed):
    """Kinds of fault in the proportions of `MIX`, in random order."""
    rng, deck = random.Random(seed), [kind for kind, share in MIX.items() for _ in range(share)]
    return [kind for _ in range(0, count, len(deck)) for kind in rng.sample(deck, len(deck))][
        :count
    ]
