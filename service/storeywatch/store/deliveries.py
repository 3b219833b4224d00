"""Each receiver's deliveries, by the time that they are due. One notifier at a time sends them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from storeywatch.domain.jobs import Delivery
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, structure_keys
from storeywatch.store.queues import Claim

_HEAD_START = 3600.0
"""s by which a critical delivery passes others that are waiting."""

_decode = msgspec.msgpack.Decoder(Delivery).decode


@dataclass(frozen=True)
class DeliveryQueue:
    name: str
    """The receiver's name."""

    @property
    def _partition(self) -> PartitionKeys:
        return structure_keys(self.name).partition

    @property
    def order(self) -> str:
        return self._partition(f"delivery_queue:{self.name}")

    @property
    def _data(self) -> str:
        return f"{self.order}:data"

    def add(self, delivery: Delivery) -> Command:
        """Changes nothing if the delivery is there already."""
        tickets = self._partition("deliveries")
        due = delivery.created - _HEAD_START * delivery.urgent
        return atomic(
            self._data,
            [
                ("HSETNX", self._data, delivery.id, msgspec.msgpack.encode(delivery)),
                ("ZADD", self.order, "NX", due, delivery.id),
                ("ENQUEUE", tickets, f"{tickets}:claims", self.name, time.time()),
                wake("notify", self._partition),
            ],
        )

    def due(self, db: Database, most: int) -> list[tuple[Delivery, float | None]]:
        """The due deliveries, each with the due time of an unsent one that it must follow."""
        ids = db.one("ZRANGEBYSCORE", self.order, "-inf", time.time(), "LIMIT", 0, most)
        if not ids:
            return []
        deliveries = [_decode(data) for data in db.one("HMGET", self._data, *ids) if data]
        waits = db.many([("ZSCORE", self.order, delivery.follows or "") for delivery in deliveries])
        return [(x, wait and float(wait)) for x, wait in zip(deliveries, waits, strict=True)]

    def postpone(self, delivery: Delivery, until: float) -> list[Command]:
        return [
            ("HSET", self._data, delivery.id, msgspec.msgpack.encode(delivery)),
            ("ZADD", self.order, until, delivery.id),
        ]

    def remove(self, delivery: Delivery) -> list[Command]:
        return [("HDEL", self._data, delivery.id), ("ZREM", self.order, delivery.id)]

    def release(self, db: Database, claim: Claim, pause: float) -> None:
        """It is due again after `pause` s, if any delivery is left."""
        claim.commit(db, [("REQUEUE", claim.key, self.order, self.name, time.time() + pause)])


def post(db: Database, deliveries: Sequence[tuple[str, Delivery]]) -> None:
    db.many([DeliveryQueue(name).add(delivery) for name, delivery in deliveries])


def waiting(db: Database) -> int:
    """Deliveries in all queues."""
    found = db.many([("ZRANGE", keys("deliveries"), 0, -1) for keys in ALL_PARTITIONS])
    return sum(
        db.many([("ZCARD", DeliveryQueue(n.decode()).order) for names in found for n in names])
    )
