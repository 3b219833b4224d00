"""Each receiver's letters, by the time that they are due. One notifier at a time sends them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from storeywatch.domain.jobs import Letter
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, structure_keys
from storeywatch.store.queues import Claim

_HEAD_START = 3600.0
"""s by which a critical letter passes others that are waiting."""

_decode = msgspec.msgpack.Decoder(Letter).decode


@dataclass(frozen=True)
class Mailbox:
    name: str
    """Of the receiver."""

    @property
    def _partition(self) -> PartitionKeys:
        return structure_keys(self.name).partition

    @property
    def order(self) -> str:
        return self._partition(f"mailbox:{self.name}")

    @property
    def _letters(self) -> str:
        return f"{self.order}:letters"

    def add(self, letter: Letter) -> Command:
        """Changes nothing if the letter is there already."""
        queue = self._partition("mailboxes")
        due = letter.created - _HEAD_START * letter.urgent
        return atomic(
            self._letters,
            [
                ("HSETNX", self._letters, letter.id, msgspec.msgpack.encode(letter)),
                ("ZADD", self.order, "NX", due, letter.id),
                ("ENQUEUE", queue, f"{queue}:claims", self.name, time.time()),
                wake("notify", self._partition),
            ],
        )

    def due(self, db: Database, most: int) -> list[tuple[Letter, float | None]]:
        """Each letter with the time at which the one before it is due, if that still waits."""
        ids = db.one("ZRANGEBYSCORE", self.order, "-inf", time.time(), "LIMIT", 0, most)
        if not ids:
            return []
        letters = [_decode(data) for data in db.one("HMGET", self._letters, *ids) if data]
        waits = db.many([("ZSCORE", self.order, letter.follows or "") for letter in letters])
        return [(x, wait and float(wait)) for x, wait in zip(letters, waits, strict=True)]

    def put_off(self, letter: Letter, until: float) -> list[Command]:
        return [
            ("HSET", self._letters, letter.id, msgspec.msgpack.encode(letter)),
            ("ZADD", self.order, until, letter.id),
        ]

    def remove(self, letter: Letter) -> list[Command]:
        return [("HDEL", self._letters, letter.id), ("ZREM", self.order, letter.id)]

    def release(self, db: Database, claim: Claim, pause: float) -> None:
        """It is due again after `pause` s, if any letter is left."""
        claim.commit(db, [("REQUEUE", claim.key, self.order, self.name, time.time() + pause)])


def post(db: Database, letters: Sequence[tuple[str, Letter]]) -> None:
    db.many([Mailbox(name).add(letter) for name, letter in letters])


def waiting(db: Database) -> int:
    """Letters in all mailboxes."""
    found = db.many([("ZRANGE", keys("mailboxes"), 0, -1) for keys in ALL_PARTITIONS])
    return sum(db.many([("ZCARD", Mailbox(n.decode()).order) for names in found for n in names]))
