"""What the `mqtt` role remembers: its subscription, and frames that came ahead of the clock."""

import time

from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import MQTT_EARLY, MQTT_TOPICS

_EARLY_BYTES = 64 * 2**20
"""About five minutes of ten buildings. Beyond it, the frames that are furthest ahead go first."""
_EARLY_OVERHEAD = 100
"""Bytes that the store spends on an entry."""
_EARLY_BATCH = 100


def read_topic(db: Database, session: str) -> str | None:
    """The topic that the broker's session was last subscribed to; None if it never was."""
    topic = db.one("HGET", MQTT_TOPICS, session)
    return topic.decode() if topic else None


def write_topic(db: Database, session: str, topic: str) -> None:
    db.one(*atomic(MQTT_TOPICS, [("HSET", MQTT_TOPICS, session, topic)]))


def _member(id: str, payload: bytes) -> bytes:
    return id.encode() + b"/" + payload


def keep_early(db: Database, id: str, payload: bytes, due: float) -> None:
    """Keeps a frame until the wall clock reaches `due`."""
    room = _EARLY_BYTES // (len(payload) + _EARLY_OVERHEAD)
    commands: list[Command] = [
        ("ZADD", MQTT_EARLY, due, _member(id, payload)),
        ("ZREMRANGEBYRANK", MQTT_EARLY, room, -1),
    ]
    db.one(*atomic(MQTT_TOPICS, commands))


def read_due(db: Database) -> list[tuple[str, bytes]]:
    """The first early frames that the clock has reached, each with its structure."""
    found = db.one("ZRANGEBYSCORE", MQTT_EARLY, "-inf", time.time(), "LIMIT", 0, _EARLY_BATCH)
    return [(id.decode(), payload) for id, _, payload in (each.partition(b"/") for each in found)]


def drop_early(db: Database, frames: list[tuple[str, bytes]]) -> None:
    db.many([("ZREM", MQTT_EARLY, _member(*frame)) for frame in frames])
