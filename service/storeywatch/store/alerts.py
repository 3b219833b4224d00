"""Alerts, their acknowledgements, and silences.

Only a structure's predictor writes an alert. What people add lies beside it, so neither side can
overwrite the other.
"""

import time
from collections.abc import Sequence

from storeywatch.domain.alert import Alert, Remark, Silence
from storeywatch.domain.errors import NotFoundError
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys


def write_alert(keys: StructureKeys, alert: Alert) -> list[Command]:
    return [
        ("HSET", keys("alerts"), alert.id, alert.model_dump_json()),
        ("ZADD", keys("alerts:order"), "NX", time.time(), alert.id),
        ("SADD" if alert.state == "firing" else "SREM", keys("alerts:firing"), alert.id),
    ]


def _read(db: Database, wanted: Sequence[tuple[StructureKeys, Sequence[str]]]) -> list[list[Alert]]:
    names = ("alerts", "alerts:acknowledged")
    replies = iter(
        db.many([("HMGET", keys(name), *ids) for keys, ids in wanted if ids for name in names])
    )
    found = []
    for _, ids in wanted:
        pairs = zip(next(replies), next(replies), strict=True) if ids else ()
        found.append([_parse(text, remark) for text, remark in pairs if text])
    return found


def _parse(text: bytes, remark: bytes | None) -> Alert:
    acknowledged = Remark.model_validate_json(remark) if remark else None
    return Alert.model_validate_json(text).model_copy(update={"acknowledged": acknowledged})


def read_alert(db: Database, keys: StructureKeys, id: str) -> Alert:
    for alert in _read(db, [(keys, [id])])[0]:
        return alert
    raise NotFoundError(f"the structure {keys.id!r} has no alert {id!r}")


def read_firing(db: Database, structures: Sequence[StructureKeys]) -> list[list[Alert]]:
    """For each structure, its firing alerts."""
    members = db.many([("SMEMBERS", keys("alerts:firing")) for keys in structures])
    return _read(db, [(keys, sorted(ids)) for keys, ids in zip(structures, members, strict=True)])


def list_alerts(db: Database, keys: StructureKeys, skip: int, most: int) -> list[Alert]:
    """The most recently raised first."""
    ids = db.one("ZRANGE", keys("alerts:order"), skip, skip + most - 1, "REV")
    return _read(db, [(keys, ids)])[0]


def acknowledge(db: Database, keys: StructureKeys, id: str, remark: Remark) -> None:
    db.one("HSET", keys("alerts:acknowledged"), id, remark.model_dump_json())


def was_told(db: Database, keys: StructureKeys, id: str) -> bool:
    """Whether receivers were told that the alert fired. A silence can prevent that."""
    return bool(db.one("SISMEMBER", keys("alerts:told"), id))


def mark_told(keys: StructureKeys, alert: Alert) -> Command:
    return ("SADD" if alert.state == "firing" else "SREM", keys("alerts:told"), alert.id)


def add_silence(db: Database, keys: StructureKeys, silence: Silence) -> None:
    db.one("HSET", keys("silences"), silence.id, silence.model_dump_json())


def delete_silence(db: Database, keys: StructureKeys, id: str) -> bool:
    return bool(db.one("HDEL", keys("silences"), id))


def read_silences(db: Database, keys: StructureKeys) -> list[Silence]:
    """Those in force. Expired ones are dropped."""
    silences = [Silence.model_validate_json(text) for text in db.one("HVALS", keys("silences"))]
    now = time.time()
    if expired := [silence.id for silence in silences if silence.until <= now]:
        db.one("HDEL", keys("silences"), *expired)
    return sorted((s for s in silences if s.until > now), key=lambda silence: silence.until)
