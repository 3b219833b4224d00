"""The order in which a refit worker takes buildings after an earthquake."""

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.cluster import Node
from storeywatch.domain.errors import StoreFaultError
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import EventAnalysed, EventJob
from storeywatch.store import partitions, queues, structures
from storeywatch.store.archive import Archive
from storeywatch.store.database import Database, atomic
from storeywatch.store.keys import structure_keys
from storeywatch.store.packing import pack_samples
from storeywatch.workers.refit import RefitWorker


@pytest.fixture
def db(redis_server, tmp_path):
    with Node(tmp_path / "node") as node:
        yield Database(node.url)


def add(db, id, job):
    keys = structure_keys(id)
    db.one(*atomic(keys("meta"), queues.add_job(keys, "urgent", job)))


def event(peak, revision=1):
    return EventJob(0, 1, "quake", 0, 1, True, revision, peak=peak)


def served(db):
    order = []
    while claim := queues.claim(db, "first") or queues.claim(db, "urgent"):
        backlog = queues.Backlog.read(db, claim)
        backlog.finish(db, list(backlog.jobs), [])
        order.append(claim.ticket)
    return order


def test_first_verdicts_come_first_and_the_hardest_shaken_lead(db):
    add(db, "revised-mild", event(3.0, revision=2))
    add(db, "revised-hard", event(9.0, revision=2))
    for id, peak in (("mild", 0.3), ("hard", 3.0), ("middling", 1.0)):
        add(db, id, event(peak))
    assert served(db) == ["hard", "middling", "mild", "revised-hard", "revised-mild"]


def test_a_building_that_is_being_served_keeps_its_place_and_is_given_to_no_other(db):
    add(db, "hard", event(0.1))
    backlog = queues.Backlog.read(db, queues.claim(db, "first"))
    add(db, "hard", event(3.0))
    assert queues.claim(db, "first") is None
    add(db, "mild", event(0.3))
    backlog.finish(db, list(backlog.jobs), [])
    assert served(db) == ["hard", "mild"]
    assert not db.one("HGETALL", structure_keys("hard").partition("first:claims"))


@pytest.mark.parametrize(
    "restriction",
    [("PING",), ("CONFIG", "SET", "maxmemory", 1), ("ACL", "SETUSER", "default", "-multi")],
    ids=["usual", "full", "no transactions"],
)
def test_commits_that_travel_together_each_run_once_whatever_the_server_refuses(db, restriction):
    db.one(*restriction)
    keys = [structure_keys(id)("meta") for id in ("one", "two", "three")]
    commits = [atomic(key, [("HINCRBY", key, "runs", 1)]) for key in keys]
    commits[1] = atomic(keys[1], [("NOSUCHCOMMAND", keys[1])])
    first, second, third = db.attempt(commits)
    assert (first, type(second), third) == (1, StoreFaultError, 1)
    assert db.many([("HGET", key, "runs") for key in keys]) == [b"1", None, b"1"]


def test_no_full_analysis_keeps_another_buildings_first_verdict_waiting(db, tmp_path):
    peaks = {"hard": 3.0, "mild": 0.3}
    for id, peak in peaks.items():
        structures.put_structure(db, shear_structure(id=id))
        add(db, id, EventJob(0, 12, "quake", 0, 12, True, 1, peak=peak, final=False))
        add(db, id, EventJob(0, 40, "quake", 0, 40, False, 2, peak=peak))

    def analyses(id):
        [(lease, _)] = partitions.acquire(db, [structure_keys(id).partition.number])
        results = [e.content() for e in partitions.read(db, [lease])[0] if e.structure == id]
        jobs = [result.job for result in results if isinstance(result, EventAnalysed)]
        return [(job.revision, job.end, job.ongoing) for job in jobs]

    worker = RefitWorker(db, Archive(tmp_path / "archive"))
    worker.turn()
    worker.turn()
    assert (analyses("hard"), analyses("mild")) == ([(1, 40, True)], [(1, 40, True)])
    worker.turn()
    assert analyses("hard") == [(1, 40, True), (2, 40, False)]


def test_the_revision_after_a_first_verdict_archives_the_samples_that_it_left_out(db, tmp_path):
    structure, keys, rng = (
        shear_structure(id="hard"),
        structure_keys("hard"),
        np.random.default_rng(0),
    )
    structures.put_structure(db, structure)
    names, times = tuple(channel.name for channel in structure.channels), np.arange(6800) / 20
    for block in np.split(times, 17):
        frame = Frame(block, names, rng.standard_normal((len(names), len(block))))
        db.one("ZADD", keys("samples"), float(block[-1]), name := f"0 {block[0]}")
        db.one("HSET", keys("samples:data"), name, pack_samples(frame))
    add(db, "hard", EventJob(0, 325, "quake", 300, 325, True, 1, peak=3.0, final=False))
    archive = Archive(tmp_path / "archive")
    worker = RefitWorker(db, archive)
    worker.turn()
    assert archive.read_event("hard", "quake").start == 270
    add(db, "hard", EventJob(0, 340, "quake", 300, 340, False, 2, peak=3.0))
    worker.turn()
    assert np.array_equal(archive.read_event("hard", "quake").channels[names[0]].time, times)
