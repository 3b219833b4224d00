"""The events that went before one, as far back as they bear on the building's state."""

from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.event import Event
from storeywatch.store.database import Database
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import StructureKeys

_SEARCHED, _READ = 1000, 20
"""Of the latest events, those that drifted most are read, to bound the work in a long sequence."""


def past_events(
    db: Database, keys: StructureKeys, start: float, baseline: str | None
) -> list[Event]:
    """Those that ended by `start`, were judged by that `baseline`, and follow the last event on
    which an engineer has decided. They lack their curves and sentences."""
    ids = db.one(
        "ZREVRANGEBYSCORE", keys("events:order"), f"({start}", "-inf", "LIMIT", 0, _SEARCHED
    )
    if not ids:
        return []
    [log] = read_inspections(db, [keys])
    decided = [id for one in log if one.decision for id in (one.event, *one.joined)]
    stored = db.one("HMGET", keys("events:digests"), *ids)
    digests = [EventDigest.model_validate_json(text) for text in stored if text]
    inspected = max((d.end for d in digests if any(map(d.includes, decided))), default=None)
    since = [d for d in digests if d.end <= start and (inspected is None or d.end > inspected)]
    since.sort(key=lambda digest: -digest.severity[-1])
    chosen = [digest.id for digest in since[:_READ]]
    texts = db.one("HMGET", keys("events:figures"), *chosen) if chosen else []
    events = [Event.model_validate_json(text) for text in texts if text]
    return [event for event in events if event.baseline in (baseline, None)]
