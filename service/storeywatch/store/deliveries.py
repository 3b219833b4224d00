"""Each receiver's queue: what has changed, what it knows, and which building to look at when.

Anyone adds to the inbox. Only the notifier that holds the receiver's claim writes the rest.
"""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from storeywatch.alerts.policy import Ledger
from storeywatch.domain.jobs import Notification
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, structure_keys
from storeywatch.store.queues import Claim

_decode_notification = msgspec.msgpack.Decoder(Notification).decode
_decode_ledger = msgspec.msgpack.Decoder(Ledger).decode


@dataclass(frozen=True)
class DeliveryQueue:
    name: str
    """The receiver's name."""

    @property
    def _partition(self) -> PartitionKeys:
        return structure_keys(self.name).partition

    def key(self, part: str) -> str:
        """`inbox`, `ledgers`, `owed` or `agenda`.

        The agenda scores a structure by the time at which to look at it or, once that has come,
        by its urgency, as a number from zero down.
        """
        return self._partition(f"receiver:{self.name}:{part}")

    def post(self, notifications: Sequence[Notification]) -> Command:
        inbox, tickets = self.key("inbox"), self._partition("deliveries")
        return atomic(
            inbox,
            [
                *(("HSET", inbox, x.id, msgspec.msgpack.encode(x)) for x in notifications),
                ("ENQUEUE", tickets, f"{tickets}:claims", self.name, time.time()),
                wake("notify", self._partition),
            ],
        )

    def arrivals(self, db: Database, now: float) -> tuple[list[Notification], list[str]]:
        """The inbox, and the structures whose time has come."""
        inbox, due = db.many(
            [("HVALS", self.key("inbox")), ("ZRANGEBYSCORE", self.key("agenda"), "(0", now)]
        )
        return [_decode_notification(data) for data in inbox], [id.decode() for id in due]

    def taken(self, notification: Notification) -> Command:
        return ("HDEL", self.key("inbox"), notification.id)

    def most_urgent(self, db: Database, most: int) -> list[str]:
        found = db.one("ZRANGEBYSCORE", self.key("agenda"), "-inf", 0, "LIMIT", 0, most)
        return [id.decode() for id in found]

    def structures(self, db: Database) -> list[str]:
        """Those that have a ledger."""
        return [id.decode() for id in db.one("HKEYS", self.key("ledgers"))]

    def read(self, db: Database, ids: Collection[str]) -> dict[str, Ledger]:
        stored = db.one("HMGET", self.key("ledgers"), *ids) if ids else []
        return {id: _decode_ledger(x) if x else {} for id, x in zip(ids, stored, strict=True)}

    def write(self, id: str, ledger: Ledger) -> Command:
        key = self.key("ledgers")
        return ("HSET", key, id, msgspec.msgpack.encode(ledger)) if ledger else ("HDEL", key, id)

    def schedule(self, id: str, score: float) -> Command:
        key = self.key("agenda")
        return ("ZADD", key, score, id) if score < math.inf else ("ZREM", key, id)

    def count(self, id: str, owed: int) -> Command:
        key = self.key("owed")
        return ("HSET", key, id, owed) if owed else ("HDEL", key, id)

    def release(self, db: Database, claim: Claim, not_before: float) -> None:
        """It is due again with the first item on its agenda, or at once if the inbox has any.

        A receiver that is turned off waits for ever, and is owed nothing.
        """
        commands: list[Command] = [
            ("REQUEUE", claim.key, self.key("inbox"), self.name, time.time())
        ]
        if first := db.one("ZRANGE", self.key("agenda"), 0, 0, "WITHSCORES"):
            due = max(float(first[1]), not_before, time.time())
            commands.append(("ZADD", claim.key, "LT", due, self.name))
        if not_before == math.inf:
            commands.append(("DEL", self.key("owed")))
        claim.commit(db, commands)

    def leave(self, db: Database, claim: Claim, until: float) -> None:
        """For another notifier, which may know this receiver."""
        claim.commit(db, [("DEL", self.key("owed")), ("ZADD", claim.key, until, self.name)])

    def forget(self, db: Database) -> None:
        """Also voids the claim of a notifier that is sending."""
        tickets = self._partition("deliveries")
        parts = map(self.key, ("inbox", "ledgers", "owed", "agenda"))
        commands: list[Command] = [("DEL", *parts), ("ZREM", tickets, self.name)]
        db.one(*atomic(self.key("inbox"), [*commands, ("HDEL", f"{tickets}:claims", self.name)]))


def waiting(db: Database) -> int:
    """Messages that receivers are owed."""
    found = db.many([("ZRANGE", keys("deliveries"), 0, -1) for keys in ALL_PARTITIONS])
    queues = [DeliveryQueue(name.decode()) for names in found for name in names]
    counts = db.many([("HVALS", queue.key("owed")) for queue in queues])
    return sum(int(count) for each in counts for count in each)
