"""The connection to one Redis or a Redis Cluster, and atomic commits on either."""

import logging
import math
import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import redis
from redis.client import PubSub

from storeywatch.domain.errors import StoreFaultError, UnavailableError
from storeywatch.store import keys
from storeywatch.store.nodes import FAILURES, Nodes, info
from storeywatch.store.nodes import Command as Command
from storeywatch.store.nodes import Word as Word

log = logging.getLogger(__name__)

_PASSING = re.compile(r"\b(BUSY|MISCONF|NOREPLICAS|OOM|READONLY|UNBLOCKED)\b|(?i:cluster|slot)")
"""Refusals that come of the server's state, and that redis-py has no class for."""
_KEY_PLACES = {
    "PUBLISH": slice(0),
    "DEL": slice(1, None),
    "UNLINK": slice(1, None),
    "ENQUEUE": slice(1, 3),
    "HURRY": slice(1, 3),
    "REQUEUE": slice(1, 3),
    "TRIM": slice(1, -3),
}
"""Which words of a command in a commit are keys. In any other command it is the second."""
_NEARLY_FULL = 0.99
"""The share of its memory at which a store counts as full. Trimming keeps it just under 1."""


@cache
def _source(name: str) -> bytes:
    return (files("storeywatch.store") / "lua" / f"{name}.lua").read_bytes()


def script(name: str, touched: Sequence[Word], *arguments: Word) -> Command:
    """A call of a script. It travels as source, so no restart or new node can lack it.

    On a migrating slot, a script fails at any key that is absent, even one that it has just emptied
    itself. So each declares one more key, which never exists: Redis then refuses the whole script
    until the slot has moved.
    """
    absent = str(touched[0]).partition("}")[0] + "}:absent"
    return ("EVAL", _source(name), len(touched) + 1, *touched, absent, *arguments)


def guarded(key: str, field: str, expected: Word, commands: Sequence[Command]) -> Command:
    """`commands` as one atomic step, which answers 0 and does nothing if the field has changed."""
    touched: list[Word] = [key]
    words: list[Word] = []
    for command in commands:
        touched += command[_KEY_PLACES.get(str(command[0]), slice(1, 2))]
        words += (len(command), *command)
    return script("commit", list(dict.fromkeys(touched)), field, expected, *words)


def atomic(key: str, commands: Sequence[Command]) -> Command:
    """`commands` as one atomic step on the node of `key`, a hash."""
    return guarded(key, "", "", commands)


def wake(role: str, partition: keys.PartitionKeys) -> Command:
    return ("PUBLISH", keys.WAKE + role, partition.number)


def unavailable(error: Exception) -> UnavailableError:
    """Names only the kind of failure: redis-py's own text can quote samples and secrets."""
    if isinstance(error, UnavailableError):
        return error
    full = isinstance(error, redis.OutOfMemoryError)
    if type(error) is redis.ResponseError and not _PASSING.search(str(error)):
        return _fault(str(error))
    return UnavailableError(
        "the store is full" if full else f"the store is unavailable ({type(error).__name__})"
    )


def _fault(reply: str) -> StoreFaultError:
    """Names the error's class and the script's line, and logs it at most once a minute."""
    named = [*re.findall(r"^[A-Z]{3,}\b", reply), *re.findall(r"user_script:\d+", reply)[:1]]
    cause = ", ".join(named) or "ERR"
    _log_fault(cause, int(time.monotonic() // 60))
    return StoreFaultError(
        f"the store is up, but rejected a command ({cause}): a bug, or a key that was tampered with"
    )


@lru_cache(maxsize=64)
def _log_fault(cause: str, minute: int) -> None:
    log.error("the store rejected a command", extra={"cause": cause})


class Database:
    """Connects on first use. Every failure is an `UnavailableError`, and is never retried here."""

    def __init__(self, url: str) -> None:
        self._nodes = Nodes(url)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            self._nodes.note_failure()
            raise unavailable(error) from error

    def _primaries(self) -> list[redis.Redis]:
        with self._translated():
            return self._nodes.primaries()

    def is_cluster(self) -> bool:
        """Whether one script is limited to the keys of one partition."""
        with self._translated():
            return self._nodes.topology() is not None

    def attempt(self, commands: Sequence[Command]) -> list[Any]:
        """Replies from one round trip a node, which shares one fsync. A refusal is a reply."""
        if not commands:
            return []
        with self._translated():
            replies = self._nodes.send(commands)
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
        with self._translated():
            found = [info(node, "memory") for node in self._primaries()]
        sizes = [(each["used_memory"], each["maxmemory"]) for each in found]
        return max(sizes, key=lambda size: (size[0] / (size[1] or math.inf), size))

    def is_full(self) -> bool:
        """Whether a node refuses samples, or is about to."""
        used, allowed = self.memory()
        return 0 < _NEARLY_FULL * allowed <= used

    def unsafe_settings(self) -> list[str]:
        """Settings under which the server can lose acknowledged samples, if it tells them."""
        needed = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
        with self._translated():
            try:
                nodes: list[Any] = [node.config_get(*needed) for node in self._primaries()]
            except redis.ResponseError:  # managed servers forbid CONFIG, but INFO tells two
                nodes = [
                    needed
                    | {"appendonly": "yes" if info(node, "persistence")["aof_enabled"] else "no"}
                    | {"maxmemory-policy": info(node, "memory")["maxmemory_policy"]}
                    for node in self._primaries()
                ]
        return [
            f"{name} {value}"
            for name, value in needed.items()
            if any(actual[name] != value for actual in nodes)
        ]

    def wake_signal(self, role: str) -> "WakeSignal":
        return WakeSignal(lambda: random.choice(self._primaries()), keys.WAKE + role)


class WakeSignal:
    """Lets a worker sleep until there is work. Any node will do: a Cluster tells them all."""

    def __init__(self, node: Callable[[], redis.Redis], channel: str) -> None:
        self._node = node
        self._channel = channel
        self._subscription: PubSub | None = None

    def wait(self, seconds: float) -> set[int]:
        """The partitions that have work, within `seconds`."""
        woken: set[int] = set()
        try:
            if self._subscription is None:
                self._subscription = self._node().pubsub()
                self._subscription.subscribe(self._channel)
            while message := self._subscription.get_message(timeout=seconds):
                if message["type"] == "message":
                    woken.update(map(int, message["data"].split()))
                seconds = 0
        except (*FAILURES, UnavailableError):
            if self._subscription is not None:
                self._subscription.close()
            self._subscription = None
            time.sleep(seconds)
        return woken
