"""The events of many structures at once."""

from collections.abc import Sequence

from storeywatch.domain.earthquake import EventDigest, Onset
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys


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
        for event, text in zip(events, texts, strict=True):
            if text:
                found[id][event] = EventDigest.model_validate_json(text)
    return found
