"""The store through failovers and slot migrations, on real servers."""

import signal
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import pytest

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.cluster import Cluster, Node
from benchmarks.service.harness import wait_for
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.frames import Frame
from storeywatch.store import partitions, processes, structures
from storeywatch.store.database import Database, atomic
from storeywatch.store.ingest import Intake, Receipt
from storeywatch.store.keys import structure_keys
from storeywatch.workers.predict import PredictWorker

pytestmark = pytest.mark.usefixtures("redis_server")


@pytest.fixture(scope="module")
def cluster(redis_server, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("replicated")) as cluster:
        yield cluster


def frame(second):
    return Frame(1.7e9 + second + np.arange(2) / 2, ("f1",), np.ones((1, 2))).to_binary()


def eventually(action):
    def succeeds():
        with suppress(UnavailableError):
            action()
            return True

    wait_for(succeeds)


def test_a_commit_on_a_migrating_slot_happens_whole_or_not_at_all(cluster):
    db, keys = Database(cluster.url), structure_keys("moving")
    guard, first, second = keys("meta"), keys("alerts"), keys.partition("notifications")
    db.many([("HSET", key, "count", 0) for key in (guard, first, second)])
    commit = atomic(
        guard,
        [
            ("HINCRBY", first, "count", 1),
            ("HDEL", second, "count"),  # which deletes the key, as the last notification does
            ("HSET", second, "count", 1),
        ],
    )

    def try_to_commit():
        assert isinstance(db.attempt([commit])[0], UnavailableError)
        assert db.many([("HGET", key, "count") for key in (first, second)]) == [b"0", b"0"]

    cluster.migrate(guard, try_to_commit)
    assert db.one(*commit) == 1
    assert db.many([("HGET", key, "count") for key in (first, second)]) == [b"1", b"1"]
    cluster.settle()


def test_a_predictor_reads_every_block_of_a_migrating_slot(cluster):
    db, keys = Database(cluster.url), structure_keys("read-while-moving")
    structures.put_structure(db, shear_structure(id=keys.id))
    Intake(db).store([(keys.id, frame(0))])
    [(lease, _)] = partitions.acquire(db, [keys.partition.number])
    expected = partitions.read(db, [lease])
    assert expected[0][-1].content().count == 2

    def read():
        assert partitions.read(db, [lease]) == expected

    cluster.migrate(keys("meta"), read)
    cluster.settle()


@pytest.mark.slow
def test_a_dead_primary_loses_no_frame_and_is_forgotten(cluster):
    db, watcher, keys = Database(cluster.url), Database(cluster.url), structure_keys("crashing")
    structures.put_structure(db, shear_structure(id=keys.id))
    intake = Intake(db)
    assert intake.store([(keys.id, frame(0))]) == [Receipt(2, 0)]
    watcher.memory()

    dead = cluster.crash(cluster.slot_of(keys("meta"))[1])
    eventually(watcher.memory)  # it has sent the dead node no command, and so got no redirection
    wait_for(lambda: intake.store([(keys.id, frame(0))]) == [Receipt(0, 2)])
    dead.start()
    cluster.settle()


def test_a_frame_is_not_acknowledged_until_the_replica_has_it(tmp_path):
    with (
        Node(tmp_path / "a") as primary,
        Node(tmp_path / "b", "--replicaof", "127.0.0.1", primary.port) as replica,
    ):
        wait_for(primary.has_replica)
        db = Database(primary.url)
        eventually(lambda: structures.put_structure(db, shear_structure()))
        replica.process.send_signal(signal.SIGSTOP)
        intake = Intake(db)
        [outcome] = intake.store([("tower", frame(0))])
        assert "replica" in str(outcome)
        # A replica that stays away must not stop the monitor.
        wait_for(lambda: intake.store([("tower", frame(0))]) == [Receipt(0, 2)])


def test_the_connection_leaves_a_demoted_server_when_its_name_moves(tmp_path):
    name = tmp_path / "primary.sock"
    with (
        Node(tmp_path / "a", "--unixsocket", "redis.sock") as old,
        Node(tmp_path / "b", "--unixsocket", "redis.sock") as new,
    ):
        name.symlink_to(old.folder / "redis.sock")
        db = Database(f"unix://{name}")
        db.one("SET", "key", "before")
        name.unlink()
        name.symlink_to(new.folder / "redis.sock")
        old.client.replicaof("127.0.0.1", new.port)
        with pytest.raises(UnavailableError, match="ReadOnly"):
            db.one("SET", "key", "refused")
        eventually(lambda: db.one("SET", "key", "after"))
        assert new.client.get("key") == b"after"


def test_a_predictor_that_fails_every_turn_gives_up_its_heartbeat(tmp_path):
    with Node(tmp_path / "a") as node:
        db = Database(node.url)
        processes.beat(db, "predict/alone")
        worker = PredictWorker(db, "predict/alone")
        worker.turn()
        assert worker.is_well()
        node.kill()

        def has_given_up():
            with suppress(UnavailableError):
                worker.turn()
            return not worker.is_well()

        wait_for(has_given_up)
        node.start()
        wait_for(lambda: not has_given_up())


class Redis6(socketserver.StreamRequestHandler):
    """Answers every command as Redis 6 answers INFO."""

    def handle(self):
        text = b"redis_version:6.2.14\r\ncluster_enabled:0\r\n"
        for line in self.rfile:
            if line.startswith(b"*"):
                words = [self.rfile.readline() for _ in range(2 * int(line[1:]))]
                is_info = words[1] == b"INFO\r\n"
                self.wfile.write(b"$%d\r\n%s\r\n" % (len(text), text) if is_info else b"+OK\r\n")


def test_serve_names_the_version_of_redis_that_it_needs(tmp_path):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Redis6) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [sys.executable, "-m", "storeywatch", "serve", "--roles", "notify"]
        command += ["--redis-url", f"redis://127.0.0.1:{server.server_address[1]}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        server.shutdown()
    assert done.returncode == 2
    assert "Redis 6.2.14, but storeywatch needs Redis 7.0" in done.stderr
