"""Notifications on their way out, their receivers, and the log of deliveries."""

import time
from collections.abc import Sequence
from typing import Any

import msgspec

from storeywatch.domain.alert import DeliveryAttempt, Receiver
from storeywatch.domain.jobs import Notification
from storeywatch.store.database import Command, Database, atomic, wake
from storeywatch.store.keys import DELIVERIES, RECEIVERS, PartitionKeys, structure_keys
from storeywatch.store.queues import Claim

_LOG_LINES = 10_000

_decode = msgspec.msgpack.Decoder(Notification).decode


def _ticket(id: str, receiver: str | None) -> str:
    return f"{id}/{receiver or ''}"


def post(notification: Notification, delay: float = 0.0) -> list[Command]:
    keys = structure_keys(notification.structure).partition
    ticket = _ticket(notification.id, notification.receiver)
    return [
        ("HSET", keys("notifications"), ticket, msgspec.msgpack.encode(notification)),
        ("ZADD", keys("outbox"), time.time() + delay, ticket),
        wake("notify", keys),
    ]


def post_now(db: Database, notification: Notification) -> None:
    db.one(*atomic(structure_keys(notification.structure)("meta"), post(notification)))


def read_notification(db: Database, claim: Claim) -> Notification:
    return _decode(db.one("HGET", claim.partition("notifications"), claim.ticket))


def replace(
    db: Database,
    claim: Claim,
    successors: Sequence[Notification],
    delay: float = 0.0,
    also: Sequence[Command] = (),
) -> None:
    """Takes the claimed notification out, and puts its successors in."""
    commands: list[Command] = [
        ("HDEL", claim.partition("notifications"), claim.ticket),
        ("ZREM", claim.key, claim.ticket),
        *also,
    ]
    claim.commit(db, commands + [step for each in successors for step in post(each, delay)])


def is_waiting(db: Database, keys: PartitionKeys, id: str, receiver: str | None) -> bool:
    """Whether a notification is still to be routed, or to be delivered to `receiver`."""
    return any(db.one("HMGET", keys("notifications"), _ticket(id, None), _ticket(id, receiver)))


def read_receivers(db: Database) -> dict[str, Receiver]:
    stored = db.one("HGETALL", RECEIVERS)
    return {name.decode(): Receiver.model_validate_json(text) for name, text in stored.items()}


def put_receiver(db: Database, name: str, receiver: Receiver) -> None:
    db.one("HSET", RECEIVERS, name, receiver.model_dump_json())


def delete_receiver(db: Database, name: str) -> bool:
    return bool(db.one("HDEL", RECEIVERS, name))


def log_attempt(db: Database, attempt: DeliveryAttempt) -> None:
    line = ("XADD", DELIVERIES, "MAXLEN", "~", _LOG_LINES, "*", "line", attempt.model_dump_json())
    db.one(*atomic(RECEIVERS, [line]))


def read_log(
    db: Database, cursor: str | None, most: int
) -> tuple[list[DeliveryAttempt], str | None]:
    """A page of the log, newest first, and the cursor of the next."""
    rows: list[Any] = db.one("XREVRANGE", DELIVERIES, cursor or "+", "-", "COUNT", most + 1)
    page = [DeliveryAttempt.model_validate_json(fields[b"line"]) for _, fields in rows[:most]]
    return page, rows[most][0].decode() if len(rows) > most else None
