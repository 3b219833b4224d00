"""Which workers are alive, and counters of what they have done."""

import time
from collections import Counter

from storeywatch.domain.settings import WORKER_ROLES
from storeywatch.store.database import Command, Database, atomic, script
from storeywatch.store.keys import ALL_PARTITIONS, COUNTERS, ROLES, WORKERS, PartitionKeys

HEARTBEAT_SECONDS = 7
"""A worker not heard for this long is taken for dead, and its partitions move."""
_EXPECTED_SECONDS = 86_400
"""A role that has run stays expected for this long, so that its absence reads as 0."""
DURATION_BUCKETS = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0)
"""s. The counter `refit_seconds:<bound>` counts the refits that took no longer."""


def beat(db: Database, worker: str) -> None:
    """`worker` is `role/instance`."""
    db.one(*script("workers", [WORKERS], HEARTBEAT_SECONDS, worker))


def live_workers(db: Database) -> list[str]:
    return [name.decode() for name in db.one(*script("workers", [WORKERS], HEARTBEAT_SECONDS))]


def expect(db: Database, *roles: str, only: bool = False) -> None:
    """`only` forgets all other roles, for a service that has the store to itself."""
    until = time.time() + _EXPECTED_SECONDS
    forget: list[Command] = [("DEL", ROLES)] if only else []
    db.one(*atomic(COUNTERS, [*forget, *(("ZADD", ROLES, until, role) for role in roles)]))


def count_by_role(db: Database) -> dict[str, int]:
    """Live processes of each role that is needed or expected."""
    expected = [role.decode() for role in db.one("ZRANGEBYSCORE", ROLES, time.time(), "+inf")]
    live = Counter(name.partition("/")[0] for name in live_workers(db))
    return {role: live[role] for role in sorted({*WORKER_ROLES, *expected, *live})}


def leave(db: Database, worker: str) -> None:
    db.one("ZREM", WORKERS, worker)


def count(partition: PartitionKeys, name: str, amount: float = 1) -> Command:
    """For a commit, so that the count and what it counts cannot disagree."""
    return ("HINCRBYFLOAT", partition("counters"), name, amount)


def count_now(db: Database, name: str) -> None:
    db.one(*atomic(COUNTERS, [("HINCRBYFLOAT", COUNTERS, name, 1)]))


def read_counters(db: Database) -> dict[str, float]:
    totals: Counter[str] = Counter()
    names = [COUNTERS, *(keys("counters") for keys in ALL_PARTITIONS)]
    for counters in db.many([("HGETALL", name) for name in names]):
        totals.update({name.decode(): float(value) for name, value in counters.items()})
    return dict(totals)
