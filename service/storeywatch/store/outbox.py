"""Changes of alerts on their way to the receivers' queues."""

import time
import uuid

import msgspec

from storeywatch.domain.jobs import Notification
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.queues import Claim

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


def read(db: Database, claim: Claim) -> tuple[list[Notification], list[Command]]:
    """All of a partition's notifications, and the commands that take them out.

    Those that another notifier has claimed come too, so that none can overtake an earlier one.
    """
    stored = db.one("HGETALL", claim.partition("notifications"))
    done: list[Command] = []
    for ticket in {*stored, claim.ticket}:
        done.append(("ZREM", claim.key, ticket))
        done += [
            ("HDEL", claim.partition(key), ticket) for key in ("notifications", "outbox:claims")
        ]
    return [_decode(data) for data in stored.values()], done
