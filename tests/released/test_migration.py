"""However a migration is interrupted or shared, it leaves the same store."""

import itertools
import math
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import msgspec
import pytest
import redis

from benchmarks.planar.buildings import shear_structure
from benchmarks.service.cluster import Cluster, Node
from benchmarks.service.harness import wait_for
from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.settings import Settings
from storeywatch.store import alerts, findings
from storeywatch.store.embedded import EmbeddedServer
from storeywatch.store.keys import MIGRATIONS, structure_keys
from storeywatch.store.migrations import open_store, runner
from storeywatch.store.migrations.old_store import OldStore
from tests.alerts.test_rules import Building
from tests.released.folders import RELEASES, unpacked

TOWER = structure_keys("tower")
READS = {
    b"hash": lambda client, key: client.hgetall(key),
    b"set": lambda client, key: client.smembers(key),
    b"zset": lambda client, key: dict(client.zrange(key, 0, -1, withscores=True)),
    b"list": lambda client, key: client.lrange(key, 0, -1),
    b"stream": lambda client, key: client.xrange(key),
    b"string": lambda client, key: client.get(key),
}
WRITES = {
    b"hash": lambda client, key, value: client.hset(key, mapping=value),
    b"set": lambda client, key, value: client.sadd(key, *value),
    b"zset": lambda client, key, value: client.zadd(key, value),
    b"list": lambda client, key, value: client.rpush(key, *value),
    b"stream": lambda client, key, value: [client.xadd(key, row, id) for id, row in value],
    b"string": lambda client, key, value: client.set(key, value),
}


def contents(client):
    """Every key that holds something, but for the migration's own ledgers."""
    kinds = {key: client.type(key) for key in client.scan_iter(count=1000)}
    found = {key: (kind, READS[kind](client, key)) for key, kind in kinds.items()}
    return {k: v for k, v in found.items() if v[1] and not k.endswith(b":migrations")}


def fill(client, stored):
    client.flushall()
    for key, (kind, value) in stored.items():
        WRITES[kind](client, key, value)


def stored_by(release, folder):
    with ExitStack() as stack:
        server = EmbeddedServer(unpacked(release, folder) / "data", None, stack)
        stack.callback(stack.enter_context(subprocess.Popen(server.command)).kill)
        client = stack.enter_context(redis.Redis.from_url(server.url, protocol=2))

        def read():
            with suppress(redis.ConnectionError):
                return contents(client)

        return wait_for(read)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    return {name: stored_by(name, tmp_path_factory.mktemp(name)) for name in RELEASES}


@pytest.fixture(scope="module")
def node(redis_server, tmp_path_factory):
    with Node(tmp_path_factory.mktemp("migration") / "node", "--appendfsync", "no") as node:
        yield node


@pytest.fixture(autouse=True)
def one_moment(monkeypatch):
    """Steps store the time at which they ran."""
    monkeypatch.setattr(time, "time", lambda: 1.8e9)
    monkeypatch.setattr(runner, "_STILL_SECONDS", 0.02)


@pytest.fixture
def oldest(releases, node):
    """The oldest store before and after an undisturbed migration. The node holds it as before."""
    before = releases[RELEASES[0]]
    fill(node.client, before)
    runner.migrate(OldStore(node.url))
    after = contents(node.client)
    assert after != before
    fill(node.client, before)
    return before, after


class Disturbed(OldStore):
    """Calls `disturb` just before its nth commit."""

    def __init__(self, url, nth, disturb):
        super().__init__(url)
        self.left, self.disturb = nth, disturb

    def attempt(self, commands):
        if commands and commands[0][0] == "EVAL":
            self.left -= 1
            if self.left == 0:
                self.disturb()
        return super().attempt(commands)


def die():
    raise InterruptedError


def test_a_migration_killed_before_any_commit_is_completed_by_the_next_start(node, oldest):
    before, after = oldest
    for nth in itertools.count(1):
        fill(node.client, before)
        killed = Disturbed(node.url, nth, die)
        with suppress(InterruptedError):
            runner.migrate(killed)
        runner.migrate(OldStore(node.url))
        assert contents(node.client) == after, nth
        if killed.left > 0:
            break
    assert nth > 10


def test_processes_that_start_together_share_it_on_a_cluster(redis_server, oldest, tmp_path):
    before, after = oldest
    with Cluster(tmp_path, replicas=0) as cluster, ThreadPoolExecutor() as pool:
        client = redis.RedisCluster.from_url(cluster.url, protocol=2)
        fill(client, before)
        list(pool.map(runner.migrate, [OldStore(cluster.url) for _ in range(4)]))
        assert contents(client) == after
        client.close()


def test_a_process_that_stalls_with_a_commit_in_hand_undoes_no_later_write(node, oldest):
    def overtake():
        runner.migrate(OldStore(node.url))
        node.client.delete(*node.client.keys(TOWER("*")))

    for nth in (2, 4, 8):
        fill(node.client, oldest[0])
        runner.migrate(Disturbed(node.url, nth, overtake))
        assert node.client.keys(TOWER("*")) == []


@pytest.mark.parametrize("release", RELEASES)
def test_every_step_leaves_converted_data_alone(node, releases, release):
    fill(node.client, releases[release])
    runner.migrate(OldStore(node.url))
    once = contents(node.client)
    fill(node.client, once)  # with no ledger, so that all steps run again
    runner.migrate(OldStore(node.url))
    assert contents(node.client) == once


def test_a_damaged_value_is_left_and_the_rest_is_converted(node, oldest):
    for name in ("alerts", "events", "samples:data", "baselines", "silences"):
        node.client.hset(TOWER(name), "damaged", b"SWF1\xff")
    node.client.hset(TOWER.partition("notifications"), "damaged", b"\xc1")
    runner.migrate(store := OldStore(node.url))
    assert node.client.hget(TOWER("events"), "damaged") == b"SWF1\xff"
    assert findings.read_latest(store, TOWER).damage.verdict == "changed"


def test_a_store_that_a_newer_release_has_upgraded_is_refused(node, tmp_path):
    node.client.flushall()
    node.client.hset(MIGRATIONS, "s99_future", "done")
    settings = Settings(
        instance="test", roles=("api",), redis_url=node.url, archive_dir=tmp_path, public_url=""
    )
    with pytest.raises(UnavailableError, match="newer storeywatch"):
        open_store(settings).one("GET", "key")


def test_an_old_result_with_no_proven_loss_clears_nothing(node, oldest):
    old = msgspec.json.decode(node.client.hget(TOWER("meta"), "damage"))
    old["indices"] = [index | {"damaged": False} for index in old["indices"]]
    node.client.hset(TOWER("meta"), "damage", msgspec.json.encode(old))
    runner.migrate(store := OldStore(node.url))
    assert findings.read_latest(store, TOWER).damage.verdict == "cannot_tell"


def test_an_old_alert_goes_on_without_being_sent_again_and_can_still_get_worse(node):
    memory = {"seen": [], "lost": ["x 2"], "lost_at": 330.0, "recoveries": [], "checked": 330.0}
    memory |= {"suspicion": {"f1": 2}, "faults": {"f1": "dead"}, "exceeded_at": -math.inf}
    shaking = [300, 310, ["ground", "f1"], "quake", 1, 700.0, False, None, None]
    checkpoint = {
        "block": 7,
        "timeline": {"clock": 330.0, "channels": {"f1": [330.0, 1e9, 5.0, None]}},
        "trigger": {"shakings": [shaking]},
        "alerts": memory | {"drifted": [], "told": {"old": "msg"}},
        "baseline": "baseline",
    }
    alert = {"id": "old", "structure": "tower", "kind": "damage", "severity": "critical"}
    alert |= {"summary": "Storey 2 has lost 20%", "started": 330.0, "storeys": [2]}
    node.client.flushall()
    node.client.sadd(TOWER.partition("structures"), "tower")
    node.client.hset(TOWER("meta"), "checkpoint", msgspec.msgpack.encode(checkpoint))
    node.client.hset(TOWER("alerts"), "old", msgspec.json.encode(alert))
    node.client.sadd(TOWER("alerts:firing"), "old")
    runner.migrate(store := OldStore(node.url))

    building = Building(shear_structure())
    building.checkpoint = tuple(node.client.hmget(TOWER("meta"), "checkpoint", "live"))
    building.alerts = {"old": alerts.read_alert(store, TOWER, "old")}
    building.restart()
    assert (building.watch.state.block, building.watch.live.faults) == (7, {"f1": "dead"})
    assert not building.see(360, [0, 0.2, 0]) + building.see(390, [0, 0.2, 0])
    assert building.see(420, [0, 0.5, 0]) == [("damage", "firing", [2])]
    assert (building.latest("damage").id, building.latest("damage").revision) == ("old", 2)
