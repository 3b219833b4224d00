"""The servers behind a URL: one Redis, or the primaries of a Cluster, as they change."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.exceptions import AskError, ExecAbortError, MovedError, RedisClusterException
from redis.retry import Retry

from storeywatch.domain.errors import UnavailableError

Word = str | bytes | int | float
Command = tuple[Word, ...]

FAILURES = (redis.RedisError, RedisClusterException, OSError)

_OLDEST_VERSION = 7
"""Scripts declare their flags, which Redis 6 cannot parse."""
_READS = ("HGET", "HMGET", "HVALS", "SMEMBERS", "XRANGE", "ZCARD", "ZCOUNT", "ZRANGE")
"""How the names of frequent reads begin. Any other command waits for the replicas."""
_REPLICA_WAIT_MS = 2000
_REPLICA_LAG_SECONDS = 3
"""Replicas report every second. One that has missed this many is no longer waited for."""
_RECOUNT_SECONDS = 0.5
"""s between counts of replicas. It is shorter than any failover, so no new replica is missed."""


class OldServerError(UnavailableError):
    """Waiting will not help."""


def info(node: redis.Redis, section: str) -> dict[str, Any]:
    found: Any = node.info(section)
    return dict(found)


class Nodes:
    """Sends each node its own pipeline.

    redis-py's Cluster pipeline fails whole when one node does, repeats writes whose outcome is
    unknown, and cannot keep a WAIT on the connection that wrote.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self._options: dict[str, Any] = {
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": 10,
            "socket_connect_timeout": 2,
            "max_connections": 200,
        }
        self._first = redis.Redis.from_url(url, **self._options)
        self._cluster: redis.RedisCluster | None = None
        self._connected = False
        self._stale = False
        self._replicas: dict[redis.Redis, tuple[float, int]] = {}
        """For each primary, when its replicas were counted, and their number."""

    def topology(self) -> redis.RedisCluster | None:
        """None for a single server. The URL's node introduces a Cluster, which may outlive it."""
        if not self._connected:
            server = info(self._first, "default")
            if int(str(server["redis_version"]).partition(".")[0]) < _OLDEST_VERSION:
                raise OldServerError(
                    f"the store is Redis {server['redis_version']}, "
                    f"but storeywatch needs Redis {_OLDEST_VERSION}.0 or later, or Valkey"
                )
            if server.get("cluster_enabled"):
                self._cluster = redis.RedisCluster.from_url(self._url, **self._options)
            self._connected = True
        if self._stale and self._cluster:
            self._cluster.nodes_manager.initialize()
            self._stale = False
        return self._cluster

    def note_failure(self) -> None:
        """A primary may have been replaced, so the next call asks the Cluster who serves."""
        self._stale = True

    def primaries(self) -> list[redis.Redis]:
        if cluster := self.topology():
            return [cluster.get_redis_connection(node) for node in cluster.get_primaries()]
        return [self._first]

    def send(self, commands: Sequence[Command], *, follow: bool = True) -> list[Any]:
        """Each command's reply, or the exception that stands for it."""
        cluster = self.topology()
        if cluster is None:
            return self._send_together(commands)
        places = defaultdict(list)
        for at, command in enumerate(commands):
            key = command[3 if command[0] == "EVAL" else 1]
            places[cluster.get_redis_connection(cluster.get_node_from_key(key))].append(at)
        replies: dict[int, Any] = {}
        for node, own in places.items():
            replies.update(zip(own, self._send_to(node, [commands[at] for at in own]), strict=True))
        # A redirected command has not run, so it is safe to send again.
        if follow and (moved := [at for at, r in replies.items() if type(r) is MovedError]):
            again = self.send([commands[at] for at in moved], follow=False)
            replies.update(zip(moved, again, strict=True))
        for at, reply in replies.items():
            if type(reply) is AskError and _is_read(commands[at]):
                replies[at] = cluster.execute_command(*commands[at])
        return [replies[at] for at in range(len(commands))]

    def _send_together(self, commands: Sequence[Command]) -> list[Any]:
        """Gives a single server several scripts as one transaction, so that they share an fsync.

        A server reads about 16 kB of a pipeline at a time, and flushes its log after each part.
        A Cluster takes no transaction across slots.
        """
        if len(commands) > 1 and all(command[0] == "EVAL" for command in commands):
            begun, *own, done = self._send_to(self._first, [("MULTI",), *commands, ("EXEC",)])
            if isinstance(begun, Exception):  # the connection failed, or an ACL forbids MULTI
                return own
            # An aborted one has run nothing. A full server aborts all, even those that drain it.
            if not isinstance(done, ExecAbortError):
                return [done] * len(commands) if isinstance(done, Exception) else done
        return self._send_to(self._first, commands)

    def _send_to(self, node: redis.Redis, commands: Sequence[Command]) -> list[Any]:
        """A write succeeds only once the node's replicas have it, so a failover cannot undo it."""
        try:
            replicas = 0 if all(map(_is_read, commands)) else self._count_replicas(node)
            waiting = [("WAIT", replicas, _REPLICA_WAIT_MS)] if replicas else []
            replies = _exchange(node, [*commands, *waiting])
        except FAILURES as error:
            self.note_failure()
            return [error] * len(commands)
        if any(isinstance(reply, redis.ReadOnlyError) for reply in replies):
            # Its host name now points to another server.
            node.connection_pool.disconnect(inuse_connections=False)
        if any(isinstance(reply, Exception) for reply in replies):
            self.note_failure()
        if replicas and not (isinstance(copies := replies.pop(), int) and copies >= replicas):
            return [UnavailableError("the store's replica has not confirmed")] * len(commands)
        return replies

    def _count_replicas(self, node: redis.Redis) -> int:
        counted, count = self._replicas.get(node, (-math.inf, 0))
        if time.monotonic() > counted + _RECOUNT_SECONDS:
            found = info(node, "replication")
            replicas = [found.get(f"slave{at}", {}) for at in range(found["connected_slaves"])]
            count = sum(
                each.get("state") == "online" and each["lag"] <= _REPLICA_LAG_SECONDS
                for each in replicas
            )
            self._replicas[node] = time.monotonic(), count
        return count


def _exchange(node: redis.Redis, commands: Sequence[Command]) -> list[Any]:
    """As a pipeline, but in one write: redis-py's would wake the server for every 6 kB."""
    connection: Any = node.connection_pool.get_connection()
    replies = []
    try:
        packed = map(hiredis.pack_command, commands)  # type: ignore[arg-type]
        connection.send_packed_command([b"".join(packed)])
        for command in commands:
            try:
                replies.append(node.parse_response(connection, command[0]))
            except redis.ResponseError as error:
                replies.append(error)
    except BaseException:
        connection.disconnect()  # or the next caller would read our replies
        raise
    finally:
        node.connection_pool.release(connection)
    return replies


def _is_read(command: Command) -> bool:
    return str(command[0]).startswith(_READS)
