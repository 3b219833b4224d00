"""Which workers are alive, and counters of what they have done."""

from collections import Counter

from storeywatch.store.database import Command, Database, atomic, script
from storeywatch.store.keys import ALL_PARTITIONS, COUNTERS, WORKERS, PartitionKeys

HEARTBEAT_SECONDS = 7
"""A worker not heard for this long is taken for dead, and its partitions move."""
DURATION_BUCKETS = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0)
"""s. The counter `refit_seconds:<bound>` counts the refits that took no longer."""


def beat(db: Database, worker: str) -> None:
    """`worker` is `role/instance`."""
    db.one(*script("workers", [WORKERS], HEARTBEAT_SECONDS, worker))


def live_workers(db: Database) -> list[str]:
    return [name.decode() for name in db.one(*script("workers", [WORKERS], HEARTBEAT_SECONDS))]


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
