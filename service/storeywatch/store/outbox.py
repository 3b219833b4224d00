"""Changes of alerts on their way to the receivers' queues."""

import logging
import time
import uuid

import msgspec

from storeywatch.domain.jobs import Notification
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import ALL_PARTITIONS, StructureKeys, structure_keys

log = logging.getLogger(__name__)

_decode = msgspec.msgpack.Decoder(Notification).decode


def post(notification: Notification) -> list[Command]:
    keys = structure_keys(notification.structure).partition
    ticket = f"{notification.id}/"
    return [
        ("HSET", keys("notifications"), ticket, msgspec.msgpack.encode(notification)),
        ("ZADD", keys("outbox"), time.time(), ticket),
        wake("notify", keys),
    ]


def post_now(db: Database, notification: Notification) -> None:
    db.one(*atomic(structure_keys(notification.structure)("meta"), post(notification)))


def nudge(structure: str = "") -> Notification:
    """It has no alert, and only asks what is owed about one structure, or about all."""
    return Notification(uuid.uuid4().hex, structure, "", time.time())


def review(keys: StructureKeys) -> list[Command]:
    """For a commit that may change what a structure's receivers are owed."""
    return post(nudge(keys.id))


def read(db: Database) -> tuple[list[Notification], list[Command]]:
    """All notifications, and the commands that take them out.

    Taken together, none overtakes an earlier one, and a burst is ranked as a whole. They need no
    claim, since a receiver's ledger ignores a repeat.
    """
    replies = db.many([("HGETALL", keys("notifications")) for keys in ALL_PARTITIONS])
    found: list[Notification] = []
    done: list[Command] = []
    for keys, stored in zip(ALL_PARTITIONS, replies, strict=True):
        for data in stored.values():
            try:
                found.append(_decode(data))
            except msgspec.DecodeError:  # it must not block the rest
                log.exception("a notification cannot be read")
        removals: list[Command] = [("HDEL", keys("notifications"), ticket) for ticket in stored]
        removals += [("ZREM", keys("outbox"), ticket) for ticket in stored]
        done += [atomic(keys("notifications"), removals)] if stored else []
    return found, done
