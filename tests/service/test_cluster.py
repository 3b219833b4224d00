"""Two `serve` processes of each role on a three-node Redis Cluster."""

import time
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.planar.buildings import shaken, shear_structure
from benchmarks.service.cluster import Cluster
from benchmarks.service.harness import Service, frames_of, wait_for
from storeywatch.store import partitions, processes
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.workers.predict import owner
from storeywatch_models.simulation.linear import synthetic_earthquake

START = 1_700_000_010.0
TAKE_OVER_SECONDS = 15.0
"""Until its partitions move, which the store's clock decides. benchmarks.faults times the rest."""


@pytest.fixture(scope="module")
def cluster(redis_server, tmp_path_factory):
    """The URL of one node, and a client of each."""
    with Cluster(tmp_path_factory.mktemp("cluster"), replicas=0, timeout=15) as cluster:
        yield cluster.url, [node.client for node in cluster.nodes]


class Fleet:
    """One `serve` for each process, so that no supervisor stands in for the take-over."""

    def __init__(self, stack, folder, url, environment):
        self._start = lambda role: Service(
            folder, "--redis-url", url, "--roles", role, environment=environment
        ).start(wait=False)
        self._stack = stack
        self.db = Database(url)
        self.services = []
        self.apis = [self.start("api") for _ in range(2)]
        for role in ("refit", "notify") * 2:
            self.start(role)
        self.predictors = dict(self.start_predictor() for _ in range(2))
        for api in self.apis:
            wait_for(api.is_ready)
        wait_for(lambda: len(processes.live_workers(self.db)) == len(self.services))

    def start(self, role):
        service = self._start(role)
        self._stack.callback(service.http.close)
        self._stack.callback(service.kill)
        self.services.append(service)
        return service

    def live_predictors(self):
        return {name for name in processes.live_workers(self.db) if name.startswith("predict/")}

    def start_predictor(self):
        """Its name in the store, and its `serve`."""
        known, service = self.live_predictors(), self.start("predict")
        [name] = wait_for(lambda: self.live_predictors() - known)
        return name, service

    def held_by(self, name, ids):
        live = sorted(self.live_predictors())
        return [id for id in ids if owner(structure_keys(id).partition.number, live) == name]

    def send(self, ids, frames):
        """Frame by frame through the two APIs in turn; returns the last sample's time."""
        for at, frame in enumerate(frames):
            for id in ids:
                self.apis[at % 2].send(id, [frame])
        return frames[-1].time[-1]

    def followed(self, ids, until):
        for id in ids:
            self.apis[0].followed(id, until)


@pytest.fixture
def fleet(cluster, tmp_path, receiver):
    with ExitStack() as stack:
        fleet = Fleet(stack, tmp_path, cluster[0], receiver.environment)
        yield fleet
    for service in fleet.services:
        assert "Traceback" not in service.log.read_text(), service.log.read_text()


def quake(losses, seed, seconds):
    ground = synthetic_earthquake(100, seconds, 1.0, np.random.default_rng(seed))
    return shaken(losses, ground, noise=0.01, start=START)


@pytest.mark.slow
def test_a_killed_and_a_paused_predictor_are_replaced_with_no_trace_in_the_predictions(
    cluster, fleet, service, receiver, baseline
):
    frames = frames_of(quake([0, 0.25, 0], seed=2, seconds=40))
    service.add(shear_structure(id="undisturbed"), baseline)
    service.send("undisturbed", frames)
    service.followed("undisturbed", frames[-1].time[-1])
    expected = service.series("undisturbed", "f3", start=START, end=START + 40)
    assert np.isfinite(expected[2][1000:]).all()

    candidates = [f"shard-{number}" for number in range(64)]
    (first, doomed), (second, sleeper) = fleet.predictors.items()
    ids = fleet.held_by(first, candidates)[:2] + fleet.held_by(second, candidates)[:2]
    for id in ids:
        fleet.apis[0].add(shear_structure(id=id), baseline)
    fleet.followed(ids, fleet.send(ids, frames[:8]))

    fleet.send(ids, frames[8:12])
    doomed.kill()
    killed = time.monotonic()
    until = fleet.send(ids, frames[12:16])
    wait_for(lambda: first not in fleet.live_predictors())
    after_kill = time.monotonic() - killed
    fleet.followed(ids, until)

    third, _ = fleet.start_predictor()
    ids.append(fleet.held_by(second, candidates)[-1])  # the third may have taken all its others
    fleet.apis[0].add(shear_structure(id=ids[-1]), baseline)
    fleet.followed(ids, fleet.send(ids[-1:], frames[:16]))
    fleet.send(ids, frames[16:20])
    asleep = sleeper.child("predict")
    asleep.suspend()
    paused = time.monotonic()
    until = fleet.send(ids, frames[20:28])
    wait_for(lambda: second not in fleet.live_predictors())
    after_pause = time.monotonic() - paused
    fleet.followed(ids, until)
    assert fleet.live_predictors() == {third}

    asleep.resume()  # with the state of 8 s of samples ago in its memory
    fleet.send(ids, frames[28:34])
    wait_for(lambda: second in fleet.live_predictors())
    fleet.followed(ids, fleet.send(ids, frames[34:]))

    assert max(after_kill, after_pause) <= TAKE_OVER_SECONDS
    for id in ids:
        found = fleet.apis[1].series(id, "f3", start=START, end=START + 40)
        np.testing.assert_array_equal(found, expected)
    for id in ids:
        hooks = wait_for(lambda id=id: receiver.accepted(id, "damage"))
        assert {(hook["data"]["id"], *hook["data"]["storeys"]) for hook in hooks} == {
            (hooks[0]["data"]["id"], 2)
        }
    for api in fleet.apis:
        assert api.http.get("/metrics").text.count("storeywatch_structure_info{") == len(ids)
    assert all(node.dbsize() for node in cluster[1])


def test_the_worst_node_speaks_for_the_cluster(cluster):
    url, (*_, last) = cluster
    db = Database(url)
    assert db.unsafe_settings() == []
    last.config_set("maxmemory", 2**30, "appendfsync", "no")
    try:
        assert db.unsafe_settings() == ["appendfsync always"]
        assert db.memory()[1] == 2**30
    finally:
        last.config_set("maxmemory", 0, "appendfsync", "always")


def test_a_predictor_that_wakes_with_a_commit_in_hand_changes_nothing(cluster):
    db, keys = Database(cluster[0]), structure_keys("fenced")
    [(stalled, _)] = partitions.acquire(db, [keys.partition.number])
    [(current, _)] = partitions.acquire(db, [keys.partition.number])
    for lease, state in ((current, b"newer"), (stalled, b"older")):
        db.one(*partitions.commit(lease, [], [partitions.write_checkpoint(keys, state, state)]))
    assert partitions.read_checkpoint(db, keys) == (b"newer", b"newer")
    assert partitions.read(db, [stalled]) == [None]
