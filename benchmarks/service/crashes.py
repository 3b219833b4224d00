"""Streams one story to a service while its processes are killed at random."""

import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import httpx
import numpy as np
import psutil

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.harness import Receiver, Service, frames_of, wait_for
from storeywatch.commissioning.commission import commission
from storeywatch_models.simulation.linear import synthetic_earthquake

VICTIMS = ("api", "predict", "store", "refit", "notify")
START = 1_700_000_010.0


@dataclass
class Outcome:
    kills: int
    lost: int
    """Acknowledged channel-samples that are not stored."""
    differing: int
    """Predictions that are not those of the undisturbed run."""
    predictions: int
    damage_alerts: list[int]
    """For each structure."""
    undelivered: int
    """Alerts that the receiver never took."""
    repeated_ids: int
    """Changes of an alert that arrived under more than one `webhook-id`."""


def _quakes(seed, count):
    rng = np.random.default_rng(seed)
    return np.concatenate([synthetic_earthquake(100, 40, 1.0, rng) for _ in range(count)])


def _send_until_acknowledged(service, id, frame):
    def acknowledged():
        with suppress(httpx.TransportError):
            reply = service.post(id, frame)
            assert reply.status_code in (202, 503), reply.text
            return reply.status_code == 202

    wait_for(acknowledged, pause=0.05)


def _kill(service, receiver, kills, seed, done):
    rng = random.Random(seed)
    for turn in range(kills):
        receiver.status = 204 if turn % 4 == 3 else 500
        wait_for(service.is_ready)
        time.sleep(rng.uniform(0.2, 1.5))
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda turn=turn: service.child(VICTIMS[turn % len(VICTIMS)])).kill()
        done.append(turn)
        time.sleep(0.2)
    receiver.status = 204


def crash_run(folder, kills, seed=0, structures=3, baseline=None):
    if baseline is None:
        baseline = commission(shear_structure(), [shaken([0, 0, 0], _quakes(0, 2), noise=0.01)])
    record = shaken([0, 0.25, 0], _quakes(1, 1 + kills // 5), noise=0.01, start=START)
    frames = frames_of(record, 0.2)
    ids = [f"crashed-{number}" for number in range(structures)]
    with Receiver() as receiver, Service(folder, environment=receiver.environment) as service:
        for id in ("undisturbed", *ids):
            service.add(shear_structure(id=id, monitor={"retention": 86_400}), baseline)
        service.send("undisturbed", frames_of(record, 10))
        service.followed("undisturbed", record.end)

        done = []
        killer = threading.Thread(target=_kill, args=(service, receiver, kills, seed, done))
        killer.start()
        for number, frame in enumerate(frames):
            for id in ids:
                _send_until_acknowledged(service, id, frame)
            if number / len(frames) > (len(done) + 0.5) / kills:  # spread over all the kills
                time.sleep(0.2)
        killer.join()
        wait_for(service.is_ready)
        for id in ids:
            service.assessed(id, record.end)
            wait_for(lambda id=id: receiver.accepted(id, "damage"))
        return _compare(service, receiver, record, ids, len(done))


def _compare(service, receiver, record, ids, kills):
    lost = differing = predictions = 0
    for name, sent in record.channels.items():
        expected = service.series("undisturbed", name)[2]
        for id in ids:
            _, measured, predicted = service.series(id, name)
            lost += len(np.setdiff1d(sent.values, measured))
            differing += np.sum(np.nan_to_num(predicted) != np.nan_to_num(expected))
            predictions += np.isfinite(predicted).sum()

    def undelivered():
        taken = {hook["data"]["id"] for id in ids for hook in receiver.accepted(id)}
        return len({alert["id"] for id in ids for alert in service.alerts(id)} - taken)

    with suppress(AssertionError):
        wait_for(lambda: not undelivered())
    messages = {}
    for hook in (hook for id in ids for hook in receiver.accepted(id)):
        alert = hook["data"]
        places = *alert["storeys"], *alert["channels"]
        change = alert["id"], alert["state"], alert["confirmed"], *places
        messages.setdefault(change, set()).add(hook["id"])
    return Outcome(
        kills,
        lost,
        int(differing),
        int(predictions),
        [len(service.alerts(id, "damage")) for id in ids],
        undelivered(),
        sum(len(found) > 1 for found in messages.values()),
    )
