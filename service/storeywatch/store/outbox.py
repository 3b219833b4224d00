"""Changes of alerts on their way to the notification policy, and what it has told whom."""

import time
from collections.abc import Sequence

import msgspec

from storeywatch.alerts.policy import NotificationLog
from storeywatch.domain.jobs import Notification
from storeywatch.store.database import Command, Database, atomic, guarded, wake
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.queues import Claim

_decode = msgspec.msgpack.Decoder(Notification).decode
_decode_notification_log = msgspec.msgpack.Decoder(NotificationLog).decode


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


def read_notification(db: Database, claim: Claim) -> Notification | None:
    """None if another notifier has dealt with it since the claim ran out."""
    stored = db.one("HGET", claim.partition("notifications"), claim.ticket)
    return _decode(stored) if stored else None


def done(claim: Claim) -> list[Command]:
    return [
        ("HDEL", claim.partition("notifications"), claim.ticket),
        ("ZREM", claim.key, claim.ticket),
    ]


def review(keys: StructureKeys, due: float = 0.0) -> list[Command]:
    """Asks for a review of what a structure's receivers know, no later than `due`.

    It voids the claim of a review under way, which may have read too early.
    """
    partition = keys.partition
    return [
        ("HDEL", partition("reviews:claims"), keys.id),
        ("ZADD", partition("reviews"), "LT", due or time.time(), keys.id),
        wake("notify", partition),
    ]


def review_firing(db: Database, ids: Sequence[str]) -> None:
    """Asks for a review of each of these structures that has a firing alert."""
    keys = [structure_keys(id) for id in ids]
    counts = db.many([("SCARD", each("alerts:firing")) for each in keys])
    db.many([atomic(k("meta"), review(k)) for k, count in zip(keys, counts, strict=True) if count])


def read_notification_log(db: Database, keys: StructureKeys) -> tuple[NotificationLog, bytes]:
    """The log, and its stored bytes. It outlives its structure, so a deletion can be sent."""
    stored = db.one("HGET", keys.partition("notification_logs"), keys.id) or b""
    return (_decode_notification_log(stored) if stored else {}), stored


def write_notification_log(
    db: Database, keys: StructureKeys, history: NotificationLog, stored: bytes
) -> bool:
    """False, with no effect, if another notifier has changed it since it was read."""
    key = keys.partition("notification_logs")
    write = (
        ("HSET", key, keys.id, msgspec.msgpack.encode(history))
        if history
        else ("HDEL", key, keys.id)
    )
    return bool(db.one(*guarded(key, keys.id, stored, [write])))
