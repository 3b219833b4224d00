"""Real Redis servers on loopback, and what operators and power cuts do to them."""

import re
import subprocess
from contextlib import ExitStack, suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from benchmarks.service.harness import free_port, wait_for

SLOTS = 16_384


class Node:
    """One `redis-server` that flushes every write to disk."""

    def __init__(self, folder, *options):
        folder.mkdir(parents=True)
        self.folder, self.port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, retry=Retry(NoBackoff(), 0))
        self._options = [
            *f"--bind 127.0.0.1 --port {self.port} --logfile redis.log".split(),
            *("--appendonly", "yes", "--appendfsync", "always", "--save", ""),
            *("--repl-diskless-sync-delay", "0", *map(str, options)),
        ]

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        self.client.close()

    def start(self):
        self.process = subprocess.Popen(["redis-server", *self._options], cwd=self.folder)
        wait_for(lambda: self.replication() and not self.client.info()["loading"], pause=0.02)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def replication(self):
        """Its `INFO replication`; empty while it does not answer."""
        with suppress(redis.RedisError):
            return self.client.info("replication")
        return {}

    def is_primary(self):
        return self.replication().get("role") == "master"

    def has_replica(self):
        return self.replication().get("slave0", {}).get("state") == "online"

    def cluster(self, *words):
        return self.client.execute_command("CLUSTER", *words)


class Cluster(ExitStack):
    """Three shards, each a list of its nodes. A dead primary is noticed after `timeout` s."""

    def __init__(self, folder, replicas=1, timeout=2.0):
        super().__init__()
        self._folder, self._replicas, self._timeout = folder, replicas, timeout

    def __enter__(self):
        with ExitStack() as stack:
            self._form(stack)
            self.push(stack.pop_all())
        return self

    def _form(self, stack):
        buses = [free_port() for _ in range(3 * (1 + self._replicas))]
        options = ["--cluster-enabled", "yes", "--cluster-allow-replica-migration", "no"]
        options += ["--cluster-node-timeout", int(1000 * self._timeout)]
        options += ["--cluster-replica-validity-factor", 0]
        self.nodes = [
            stack.enter_context(Node(self._folder / f"node{at}", *options, "--cluster-port", bus))
            for at, bus in enumerate(buses)
        ]
        self.shards = [self.nodes[at::3] for at in range(3)]
        self.url = self.nodes[0].url
        for at, (primary, *_) in enumerate(self.shards):
            primary.cluster("ADDSLOTSRANGE", at * SLOTS // 3, (at + 1) * SLOTS // 3 - 1)
            primary.cluster("SET-CONFIG-EPOCH", at + 1)
        for node in self.nodes:
            node.id = node.cluster("MYID")
            for other, bus in zip(self.nodes, buses, strict=True):
                node.cluster("MEET", "127.0.0.1", other.port, bus)
        for primary, *replicas in self.shards:
            for replica in replicas:
                wait_for(lambda r=replica, p=primary: p.id in r.cluster("NODES"))
                replica.cluster("REPLICATE", primary.id)
        self.settle()

    def settle(self):
        """Waits until all nodes agree on who serves, and every primary has its replica."""

        def is_settled():
            with suppress(redis.RedisError):
                views = {repr(sorted(node.cluster("SLOTS"))) for node in self.nodes}
                # A node that has not heard of the newest epoch claims a migrated slot too weakly.
                epochs = {
                    re.search(rb"current_epoch:\d+", n.cluster("INFO"))[0] for n in self.nodes
                }
                return (
                    len(views) == len(epochs) == 1
                    and all(b"cluster_state:ok" in node.cluster("INFO") for node in self.nodes)
                    and not any(b"fail" in node.cluster("NODES") for node in self.nodes)
                    and sum(node.has_replica() for node in self.nodes) == 3 * self._replicas
                )

        try:
            wait_for(is_settled, pause=0.05)
        except AssertionError as error:
            error.add_note("\n".join(node.cluster("NODES").decode() for node in self.nodes))
            raise

    def primary(self, shard):
        return next(node for node in self.shards[shard] if node.is_primary())

    def replica(self, shard):
        return next(node for node in self.shards[shard] if not node.is_primary())

    def slot_of(self, key):
        """The key's slot, and the shard that serves it."""
        slot = redis.crc.key_slot(key.encode())
        ranges = self.primary(0).cluster("SLOTS")
        [port] = [owner[1] for first, last, owner, *_ in ranges if first <= slot <= last]
        return slot, [node.port for node in self.nodes].index(port) % 3

    def fail_over(self, shard):
        """As an operator does before maintenance. Redis gives an attempt up after 5 s."""
        replica = self.replica(shard)

        def attempt():
            if not replica.is_primary():
                replica.cluster("FAILOVER")
            with suppress(AssertionError):
                return wait_for(replica.is_primary, 6, pause=0.02)

        wait_for(attempt, pause=0.02)

    def crash(self, shard):
        """Kills the primary and waits for its replica to take over. Returns the dead node."""
        primary, replica = self.primary(shard), self.replica(shard)
        primary.kill()
        wait_for(replica.is_primary, pause=0.05)
        return primary

    def migrate(self, key, step=lambda: None):
        """Moves the key's slot to the next shard, one key at a time, with `step` before each."""
        slot, shard = self.slot_of(key)
        source, target = self.primary(shard), self.primary((shard + 1) % 3)
        target.cluster("SETSLOT", slot, "IMPORTING", source.id)
        source.cluster("SETSLOT", slot, "MIGRATING", target.id)
        while names := source.cluster("GETKEYSINSLOT", slot, 1):
            step()
            source.client.migrate("127.0.0.1", target.port, names, 0, 10_000)
        for node in (target, source, self.primary((shard + 2) % 3)):
            node.cluster("SETSLOT", slot, "NODE", target.id)
