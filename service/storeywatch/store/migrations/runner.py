"""Runs each step once, however many processes start together and whenever one is killed.

The keys of one `{tag}` have a ledger: a hash of the steps that are done there, and a mark that
every commit checks and changes. A process whose mark is out of date writes nothing, so one that
stalls cannot undo what the service has written since.
"""

import logging
import pkgutil
import random
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.settings import Settings
from storeywatch.store.database import Command, Database, atomic, guarded
from storeywatch.store.keys import ALL_PARTITIONS, MIGRATIONS, PartitionKeys, structure_keys
from storeywatch.store.migrations import steps
from storeywatch.store.migrations.old_store import Commits, OldStore

log = logging.getLogger(__name__)

STEPS = sorted(module.name for module in pkgutil.iter_modules(steps.__path__))

_MARK = "mark"
_STILL_SECONDS = 0.5
"""s for which a ledger must stand still before a process that was overtaken tries it again."""
_PATIENCE_SECONDS = 20.0
"""s for which a thread waits for the one that migrates: enough for a new store on a busy host."""


class _MigratedDatabase(Database):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.redis_url)
        self._old: OldStore | None = OldStore(settings.redis_url, settings.webhook)
        self._migrating = threading.Lock()

    def attempt(self, commands: Sequence[Command]) -> list[Any]:
        if self._old:
            if not self._migrating.acquire(timeout=_PATIENCE_SECONDS):
                raise UnavailableError("the store is being opened or upgraded")
            try:
                if self._old:
                    migrate(self._old)
                    self._old = None
            finally:
                self._migrating.release()
        return super().attempt(commands)


def open_store(settings: Settings) -> Database:
    """The store in today's format. Its first use migrates it; other threads find it unavailable."""
    return _MigratedDatabase(settings)


def migrate(store: OldStore) -> None:
    if not _pending(store, MIGRATIONS)[0]:
        return
    contents = ("structures", "stream", "notifications", "deliveries")
    counts = store.many([("EXISTS", key(name)) for key in ALL_PARTITIONS for name in contents])
    used = {ALL_PARTITIONS[at // len(contents)] for at, count in enumerate(counts) if count}
    empty = [keys("migrations") for keys in ALL_PARTITIONS if keys not in used]
    store.many([atomic(ledger, _done(ledger, STEPS)) for ledger in empty])
    if used:
        log.info("upgrading the store")
    # Each process takes the partitions in an order of its own, so that they share the work.
    for keys in random.sample(list(used), len(used)):
        _complete(store, keys("migrations"), partial(_in_partition, store, keys))
    _complete(store, MIGRATIONS, lambda step: step.shared(store) if "shared" in vars(step) else ())


def _in_partition(store: OldStore, keys: PartitionKeys, step: ModuleType) -> Commits:
    if "structure" in vars(step):
        for id in store.one("SMEMBERS", keys("structures")):
            yield from step.structure(store, structure_keys(id.decode()))
    if "partition" in vars(step):
        yield from step.partition(store, keys)


def _pending(store: OldStore, ledger: str) -> tuple[list[str], bytes]:
    """The steps still to run, and the ledger's mark."""
    done = {name.decode(): value for name, value in store.one("HGETALL", ledger).items()}
    mark = done.pop(_MARK, b"")
    if unknown := done.keys() - set(STEPS):
        raise UnavailableError(
            f"a newer storeywatch has upgraded the store ({min(unknown)}); upgrade this one too"
        )
    return [name for name in STEPS if name not in done], mark


def _done(ledger: str, names: Sequence[str]) -> list[Command]:
    return [("HSET", ledger, name, "done") for name in names]


def _complete(store: OldStore, ledger: str, commits_of: Callable[[ModuleType], Commits]) -> None:
    while (state := _pending(store, ledger))[0]:
        names, mark = state
        for commands in _commits(ledger, names, commits_of):
            new = uuid.uuid4().hex.encode()
            if not store.one(
                *guarded(ledger, _MARK, mark, [*commands, ("HSET", ledger, _MARK, new)])
            ):
                _wait_for_other(store, ledger, mark)
                break
            mark = new


def _commits(
    ledger: str, names: Sequence[str], commits_of: Callable[[ModuleType], Commits]
) -> Commits:
    """Each commit also records the steps before its own, so steps with no work cost no write."""
    for at, name in enumerate(names):
        for commands in filter(None, commits_of(import_module(f"{steps.__name__}.{name}"))):
            yield [*commands, *_done(ledger, names[:at])]
    yield _done(ledger, names)


def _wait_for_other(store: OldStore, ledger: str, mark: bytes) -> None:
    """Returns when the process that overtook this one has finished, or has stopped committing."""
    while (state := _pending(store, ledger))[0] and state[1] != mark:
        mark = state[1]
        time.sleep(_STILL_SECONDS)
