"""Assessments, their rollups, and events."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from storeywatch.domain.earthquake import EventDigest
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.event import Event
from storeywatch.domain.results import Assessment
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys

Period = Literal["hours", "days"]
PERIOD_SECONDS: dict[Period, float] = {"hours": 3600.0, "days": 86_400.0}
KEPT = {"assessments": 2880, "hours": 24 * 92}
"""How many of the newest stay: a day of windows at the default pace, and three months of hours."""

LATEST_FIELDS = ("damage", "last_assessed", "assessed_at")
OUTLINE_FIELDS = ("damage:outline", "last_assessed:outline", "assessed_at")
"""The same with only verdicts and damaged storeys, which is all that ranks a large fleet."""

_NOT_FIGURES: dict[str, Any] = {
    **dict.fromkeys(("before", "during", "after", "peaks", "spectra", "floor_spectra"), True),
    **dict.fromkeys(("evidence", "notes", "scales", "histories"), True),
    **{rows: {"__all__": {"loop"}} for rows in ("drifts", "drifts_by_storey")},
}
"""The parts of an event that make up most of its size, and that no metric shows."""


@dataclass(frozen=True)
class Latest:
    damage: Assessment | None
    """The assessment with the greatest `end`."""
    last_assessed: Assessment | None
    assessed_at: float | None
    """When `last_assessed` was stored, by the wall clock."""

    @classmethod
    def parse(cls, fields: Sequence[bytes | None]) -> "Latest":
        parsed = {text: Assessment.model_validate_json(text) for text in set(fields[:2]) if text}
        damage, assessed = (parsed[f] if f else None for f in fields[:2])
        return cls(damage, assessed, float(fields[2]) if fields[2] else None)

    def including(self, new: Assessment, now: float) -> "Latest":
        def superseded(old: Assessment | None) -> bool:
            return old is None or (old.end or 0) <= (new.end or 0)

        damage = new if superseded(self.damage) else self.damage
        if new.status == "assessed" and superseded(self.last_assessed):
            return Latest(damage, new, now)
        return Latest(damage, self.last_assessed, self.assessed_at)


def without_curves(assessment: Assessment) -> Assessment:
    """Restoring-force curves are most of an assessment's size, and lists rarely need them."""
    indices = [index.model_copy(update={"curve": None}) for index in assessment.indices]
    storeys = [storey.model_copy(update={"curve": None}) for storey in assessment.by_storey]
    return assessment.model_copy(update={"indices": indices, "by_storey": storeys})


def read_latest(db: Database, keys: StructureKeys) -> Latest:
    return Latest.parse(db.one("HMGET", keys("meta"), *LATEST_FIELDS))


def write_latest(keys: StructureKeys, latest: Latest) -> Command:
    words: list[str] = ["assessed_at", repr(latest.assessed_at or 0.0)]
    damage = _texts(latest.damage)
    assessed = damage if latest.last_assessed is latest.damage else _texts(latest.last_assessed)
    for field, (whole, outline) in (("damage", damage), ("last_assessed", assessed)):
        words += (field, whole, f"{field}:outline", outline)
    return ("HSET", keys("meta"), *words)


def _texts(found: Assessment | None) -> tuple[str, str]:
    """The whole, and its outline."""
    if found is None:
        return "", ""
    kept: dict[str, Any] = dict.fromkeys(("status", "verdict", "baseline", "end"), True)
    curves = {name: {"__all__": {"curve"}} for name in ("indices", "by_storey")}
    for name in curves:
        kept[name] = {at for at, row in enumerate(getattr(found, name)) if row.finding == "changed"}
    return found.model_dump_json(), found.model_dump_json(include=kept, exclude=curves)


def write_history(
    keys: StructureKeys, kind: Period | Literal["assessments"], time: float, document: str
) -> list[Command]:
    """Replaces the entry at `time`: an assessment's end, or a rollup's start."""
    commands: list[Command] = [
        ("ZREMRANGEBYSCORE", keys(kind), time, time),
        ("ZADD", keys(kind), time, zlib.compress(document.encode())),
    ]
    if kind in KEPT:
        commands.append(("ZREMRANGEBYRANK", keys(kind), 0, -KEPT[kind] - 1))
    return commands


def read_history(
    db: Database,
    keys: StructureKeys,
    kind: Period | Literal["assessments"],
    start: float,
    end: float,
    most: int,
) -> list[bytes]:
    """The first documents whose time lies in [start, end]."""
    stored = db.one("ZRANGEBYSCORE", keys(kind), start, end, "LIMIT", 0, most)
    return [zlib.decompress(data) for data in stored]


def write_event(keys: StructureKeys, event: Event) -> list[Command]:
    return [
        ("HSET", keys("events"), event.id, zlib.compress(event.model_dump_json().encode())),
        ("HSET", keys("events:digests"), event.id, EventDigest.of(event).model_dump_json()),
        ("HSET", keys("events:figures"), event.id, event.model_dump_json(exclude=_NOT_FIGURES)),
        ("ZADD", keys("events:order"), event.start, event.id),
    ]


def delete_event(keys: StructureKeys, id: str) -> list[Command]:
    hashes = keys("events"), keys("events:digests"), keys("events:figures")
    return [*(("HDEL", each, id) for each in hashes), ("ZREM", keys("events:order"), id)]


def read_event(db: Database, keys: StructureKeys, id: str) -> Event:
    stored = db.one("HGET", keys("events"), id)
    if stored is None:
        raise NotFoundError(f"the structure {keys.id!r} has no event {id!r}")
    return Event.model_validate_json(zlib.decompress(stored))


def read_newest_figures(db: Database, structures: Sequence[StructureKeys]) -> dict[str, Event]:
    """The newest event of each structure that has had one, without its curves and sentences."""
    ids = db.many([("ZRANGE", keys("events:order"), -1, -1) for keys in structures])
    newest = [(keys, id[0].decode()) for keys, id in zip(structures, ids, strict=True) if id]
    texts = db.many([("HGET", keys("events:figures"), id) for keys, id in newest])
    pairs = zip(newest, texts, strict=True)  # one may have been joined to another meanwhile
    return {keys.id: Event.model_validate_json(text) for (keys, _), text in pairs if text}


def list_events(db: Database, keys: StructureKeys, skip: int, most: int) -> list[Event]:
    """Newest first."""
    ids = db.one("ZRANGE", keys("events:order"), skip, skip + most - 1, "REV")
    stored = db.one("HMGET", keys("events"), *ids) if ids else []
    return [Event.model_validate_json(zlib.decompress(data)) for data in stored if data]
