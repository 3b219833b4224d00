"""Events by their time and headline figures, and what people have done to them."""

import math
from collections.abc import Sequence

from storeywatch.domain.earthquake import EventAction, EventDigest, Onset, time_of
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.event import Event
from storeywatch.store.database import Command, Database
from storeywatch.store.findings import read_event
from storeywatch.store.keys import StructureKeys, structure_keys


def read_onsets(
    db: Database, ids: Sequence[str], start: float, end: float, most: int = -1
) -> list[list[Onset]]:
    """For each structure, its `most` newest events that began in [start, end), newest first."""
    span = (f"({end!r}", start, "WITHSCORES", "LIMIT", 0, most)
    replies = db.many(
        [("ZREVRANGEBYSCORE", structure_keys(id)("events:order"), *span) for id in ids]
    )
    return [
        [Onset(float(t), id, event.decode()) for event, t in zip(r[::2], r[1::2], strict=True)]
        for id, r in zip(ids, replies, strict=True)
    ]


def read_digests(db: Database, wanted: dict[str, list[str]]) -> dict[str, dict[str, EventDigest]]:
    """The digests of the wanted events, by structure and event. Unknown events are left out."""
    asked = [(id, events) for id, events in wanted.items() if events]
    replies = db.many(
        [("HMGET", structure_keys(id)("events:digests"), *events) for id, events in asked]
    )
    found: dict[str, dict[str, EventDigest]] = {id: {} for id in wanted}
    for (id, events), texts in zip(asked, replies, strict=True):
        pairs = zip(events, texts, strict=True)
        found[id] = {event: EventDigest.model_validate_json(text) for event, text in pairs if text}
    return found


def read_newest_ids(db: Database, ids: Sequence[str]) -> list[str | None]:
    """The id of each structure's newest event."""
    replies = db.many([("ZRANGE", structure_keys(id)("events:order"), -1, -1) for id in ids])
    return [reply[0].decode() if reply else None for reply in replies]


def list_digests(db: Database, keys: StructureKeys, skip: int, most: int) -> list[EventDigest]:
    """Newest first."""
    ids = db.one("ZRANGE", keys("events:order"), skip, skip + most - 1, "REV")
    return list(read_digests(db, {keys.id: [id.decode() for id in ids]})[keys.id].values())


def find_event(db: Database, keys: StructureKeys, id: str) -> Event:
    """The event with that id, or the one that backfill has joined it to."""
    try:
        return read_event(db, keys, id)
    except NotFoundError:
        if (moment := time_of(id)) is not None:
            for onset in read_onsets(db, [keys.id], -math.inf, moment + 1, most=1)[0]:
                if EventDigest.of(event := read_event(db, keys, onset.event)).includes(id):
                    return event
        raise


def write_action(keys: StructureKeys, action: EventAction) -> list[Command]:
    """A withdrawn event leaves every list, and keeps its address."""
    commands: list[Command] = [("LPUSH", keys("events:actions"), action.model_dump_json())]
    if action.what == "withdrawn":
        commands.append(("ZREM", keys("events:order"), action.event))
    return commands


def read_actions(db: Database, keys: StructureKeys, event: str) -> list[EventAction]:
    """Newest first."""
    stored = db.one("LRANGE", keys("events:actions"), 0, -1)
    return [a for a in map(EventAction.model_validate_json, stored) if a.event == event]
