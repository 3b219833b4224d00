"""The connection to one Redis or a Redis Cluster, and atomic commits on either."""

import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.client import PubSub
from redis.exceptions import RedisClusterException
from redis.retry import Retry

from storeywatch.domain.errors import UnavailableError
from storeywatch.store import keys

Word = str | bytes | int | float
Command = tuple[Word, ...]

_FAILURES = (redis.RedisError, RedisClusterException, OSError)


@cache
def _source(name: str) -> bytes:
    return (files("storeywatch.store") / "lua" / f"{name}.lua").read_bytes()


def script(name: str, touched: Sequence[str], *arguments: Word) -> Command:
    """A call of a script. It travels as source, so no restart or new node can lack it."""
    return ("EVAL", _source(name), len(touched), *touched, *arguments)


def guarded(key: str, field: str, expected: Word, commands: Sequence[Command]) -> Command:
    """`commands` as one atomic step, which answers 0 and does nothing if the field has changed."""
    words = [word for command in commands for word in (len(command), *command)]
    return script("commit", [key], field, expected, *words)


def atomic(key: str, commands: Sequence[Command]) -> Command:
    """`commands` as one atomic step on the node of `key`, a hash."""
    return guarded(key, "", "", commands)


def wake(role: str, partition: keys.PartitionKeys) -> Command:
    return ("PUBLISH", keys.WAKE + role, partition.number)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise unavailable(error) from error


def unavailable(error: Exception) -> UnavailableError:
    """Names only the kind of failure: redis-py's own text can quote samples and secrets."""
    full = isinstance(error, redis.OutOfMemoryError)
    return UnavailableError(
        "the store is full" if full else f"the store is unavailable ({type(error).__name__})"
    )


def _info(node: redis.Redis, section: str) -> dict[str, Any]:
    info: Any = node.info(section)
    return dict(info)


class Database:
    """Connects on first use. Every failure is an `UnavailableError`, and is never retried here."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._options: dict[str, Any] = {
            "protocol": 2,
            "retry": Retry(NoBackoff(), 0),
            "socket_timeout": 10,
            "socket_connect_timeout": 2,
            "max_connections": 200,
        }
        self._node = redis.Redis.from_url(url, **self._options)
        self._client: redis.Redis | redis.RedisCluster | None = None

    def _connected(self) -> redis.Redis | redis.RedisCluster:
        if self._client is None:
            if _info(self._node, "cluster").get("cluster_enabled"):
                self._client = redis.RedisCluster.from_url(self._url, **self._options)
            else:
                self._client = self._node
        return self._client

    def _primaries(self) -> list[redis.Redis]:
        """The node that the URL names only introduces a Cluster, which may outlive it."""
        client = self._connected()
        if isinstance(client, redis.Redis):
            return [client]
        return [client.get_redis_connection(node) for node in client.get_primaries()]

    def attempt(self, commands: Sequence[Command]) -> list[Any]:
        """Replies from one round trip, which shares one fsync. A refusal is a reply."""
        with _translated():
            pipeline = self._connected().pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            replies = pipeline.execute(raise_on_error=False)
        return [unavailable(r) if isinstance(r, Exception) else r for r in replies]

    def many(self, commands: Sequence[Command]) -> list[Any]:
        replies = self.attempt(commands)
        for reply in replies:
            if isinstance(reply, UnavailableError):
                raise reply
        return replies

    def one(self, *command: Word) -> Any:
        return self.many([command])[0]

    def memory(self) -> tuple[int, int]:
        """Bytes used and allowed (0 for any) on the fullest node."""
        with _translated():
            found = [_info(node, "memory") for node in self._primaries()]
        sizes = [(info["used_memory"], info["maxmemory"]) for info in found]
        return max(sizes, key=lambda size: (size[0] / (size[1] or math.inf), size))

    def unsafe_settings(self) -> list[str]:
        """Settings under which the server can lose acknowledged samples, if it tells them."""
        needed = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        with _translated():
            try:
                nodes: list[Any] = [node.config_get(*needed) for node in self._primaries()]
            except redis.ResponseError:  # managed servers forbid CONFIG
                return []
        return [
            f"{name} {value}"
            for name, value in needed.items()
            if any(actual[name] != value for actual in nodes)
        ]

    def doorbell(self, role: str) -> "Doorbell":
        return Doorbell(lambda: random.choice(self._primaries()), keys.WAKE + role)


class Doorbell:
    """Lets a worker sleep until there is work. Any node will do: a Cluster tells them all."""

    def __init__(self, node: Callable[[], redis.Redis], channel: str) -> None:
        self._node = node
        self._channel = channel
        self._subscription: PubSub | None = None

    def wait(self, seconds: float) -> set[int]:
        """The partitions that rang, within `seconds`."""
        rung = set()
        try:
            if self._subscription is None:
                self._subscription = self._node().pubsub()
                self._subscription.subscribe(self._channel)
            while message := self._subscription.get_message(timeout=seconds):
                if message["type"] == "message":
                    rung.add(int(message["data"]))
                seconds = 0
        except _FAILURES:
            if self._subscription is not None:
                self._subscription.close()
            self._subscription = None
            time.sleep(seconds)
        return rung
