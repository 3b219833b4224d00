"""Alerts, their acknowledgements, and silences.

Only a structure's predictor writes an alert. What people add lies beside it, so neither side can
overwrite the other, and is joined to it when it is read.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

from pydantic import TypeAdapter

from storeywatch.domain.alert import (
    Acknowledgement,
    Alert,
    Remark,
    Silence,
    TimelineAction,
    TimelineEntry,
    unsilenced_from,
)
from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.store import outbox
from storeywatch.store.database import Command, Database, atomic, guarded
from storeywatch.store.keys import StructureKeys, structure_keys

_CHUNK = 200
"""Alerts read at once while a list is filtered."""
_KEPT = 50
"""An alert keeps this many of its first and last acknowledgements, and of its reminders."""

_Item = TypeVar("_Item")
_acknowledgements = TypeAdapter(list[Acknowledgement])
_entries = TypeAdapter(list[TimelineEntry])


def write_alert(keys: StructureKeys, alert: Alert) -> list[Command]:
    return [
        ("HSET", keys("alerts"), alert.id, alert.model_dump_json()),
        ("ZADD", keys("alerts:order"), "NX", time.time(), alert.id),
        ("SADD" if alert.state == "firing" else "SREM", keys("alerts:firing"), alert.id),
    ]


def read_alerts(
    db: Database, wanted: Sequence[tuple[StructureKeys, Sequence[str]]], as_written: bool = False
) -> list[list[Alert]]:
    """Unknown ids are left out. `as_written` leaves out acknowledgements and silences."""
    commands: list[Command] = []
    for keys, ids in wanted:
        if ids:
            names = "alerts", "alerts:acknowledged", "alerts:chased"
            commands += [("HMGET", keys(name), *ids) for name in names]
            commands.append(("HVALS", keys("silences")))
    replies, now = iter(db.many(commands)), time.time()
    found: list[list[Alert]] = []
    for keys, ids in wanted:
        if not ids:
            found.append([])
            continue
        *columns, silences = islice(replies, 4)
        rows = [(Alert.model_validate_json(t), a, c) for t, a, c in zip(*columns, strict=True) if t]
        held = _parse_silences(keys, silences)
        found.append([row[0] if as_written else _joined(*row, held, now) for row in rows])
    return found


def _joined(
    alert: Alert, answered: bytes | None, chased: bytes | None, silences: list[Silence], now: float
) -> Alert:
    answers = _acknowledgements.validate_json(answered or "[]")
    timeline = [*alert.timeline, *_entries.validate_json(chased or "[]")]
    for each in answers:
        fields = {"revision": each.revision, "text": each.note, "by": each.by}
        timeline.append(TimelineEntry(time=each.time, what="acknowledged", **fields))
    timeline += _silence_entries(alert, silences, now)
    current = [each.remark for each in answers if each.revision == alert.revision]
    until = unsilenced_from(silences, alert.kind, now) if alert.state == "firing" else now
    news = next((each.time for each in alert.timeline if each.revision == alert.revision), 0.0)
    return alert.model_copy(
        update={
            "acknowledged": current[-1] if current else None,
            "silenced_until": until if until > now else None,
            "held": until > now and unsilenced_from(silences, alert.kind, news) > now,
            "timeline": sorted(timeline, key=lambda entry: entry.time),
        }
    )


def _silence_entries(alert: Alert, silences: list[Silence], now: float) -> Iterator[TimelineEntry]:
    """The beginning and the end of each silence, as far as they lie within the alert's life."""
    began = alert.timeline[0].time if alert.timeline else now
    ended = now if alert.state == "firing" or not alert.timeline else alert.timeline[-1].time

    def entry(at: float, what: TimelineAction, remark: Remark | None) -> TimelineEntry:
        revision = max((each.revision for each in alert.timeline if each.time <= at), default=1)
        text, by = (remark.note, remark.by) if remark else ("", None)
        return TimelineEntry(time=at, what=what, revision=revision, text=text, by=by)

    for silence in silences:
        if silence.holds(alert.kind, at := max(began, silence.start)) and at <= ended:
            yield entry(at, "silenced", silence.created)
            if silence.end <= ended:
                yield entry(silence.end, "unsilenced", silence.ended)


def read_alert(db: Database, keys: StructureKeys, id: str) -> Alert:
    for alert in read_alerts(db, [(keys, [id])])[0]:
        return alert
    raise NotFoundError(f"the structure {keys.id!r} has no alert {id!r}")


def read_firing(
    db: Database, structures: Sequence[StructureKeys], as_written: bool = False
) -> list[list[Alert]]:
    """For each structure, its firing alerts."""
    members = db.many([("SMEMBERS", keys("alerts:firing")) for keys in structures])
    wanted = [(keys, sorted(ids)) for keys, ids in zip(structures, members, strict=True)]
    return read_alerts(db, wanted, as_written)


def with_firing(db: Database, ids: Sequence[str]) -> list[str]:
    """Those of the structures that have a firing alert."""
    counts = db.many([("SCARD", structure_keys(id)("alerts:firing")) for id in ids])
    return [id for id, count in zip(ids, counts, strict=True) if count]


def events_with_alerts(db: Database, keys: StructureKeys) -> set[str]:
    """Resolved alerts count too."""
    ids, found = db.one("HKEYS", keys("alerts")), set[str]()
    for first in range(0, len(ids), _CHUNK):
        [chunk] = read_alerts(db, [(keys, ids[first : first + _CHUNK])], as_written=True)
        found.update(alert.event for alert in chunk if alert.event)
    return found


def list_alerts(db: Database, keys: StructureKeys, skip: int, most: int) -> list[Alert]:
    """The most recently raised first."""
    ids = db.one("ZRANGE", keys("alerts:order"), skip, skip + most - 1, "REV")
    return read_alerts(db, [(keys, ids)])[0]


def newest_first(
    db: Database, structures: Sequence[StructureKeys], before: float, firing: bool
) -> Iterator[tuple[float, Alert]]:
    """The alerts of many structures, each with the wall time at which it was raised."""
    if firing:  # a set counts as scored 1, which the weight 0 takes out again
        reads: list[Command] = [
            ("ZINTER", 2, k("alerts:order"), k("alerts:firing"), "WEIGHTS", 1, 0, "WITHSCORES")
            for k in structures
        ]
    else:
        reads = [("ZRANGEBYSCORE", k("alerts:order"), 0, before, "WITHSCORES") for k in structures]
    raised = [
        (float(score), at, id.decode())
        for at, reply in enumerate(db.many(reads))
        for id, score in zip(reply[::2], reply[1::2], strict=True)
        if float(score) <= before
    ]
    raised.sort(reverse=True)
    for first in range(0, len(raised), _CHUNK):
        chunk = raised[first : first + _CHUNK]
        found = read_alerts(db, [(structures[at], [id]) for _, at, id in chunk])
        yield from ((row[0], one[0]) for row, one in zip(chunk, found, strict=True) if one)


def acknowledge(db: Database, keys: StructureKeys, id: str, answer: Acknowledgement) -> None:
    _append(db, keys("alerts:acknowledged"), id, _acknowledgements, answer, outbox.review(keys))


def note_chase(db: Database, keys: StructureKeys, id: str, entry: TimelineEntry) -> None:
    """Puts a reminder or an escalation on the alert's timeline."""
    _append(db, keys("alerts:chased"), id, _entries, entry, [])


def _append(
    db: Database,
    key: str,
    id: str,
    items: TypeAdapter[list[_Item]],
    item: _Item,
    also: Sequence[Command],
) -> None:
    for _ in range(20):
        stored = db.one("HGET", key, id)
        found = [*items.validate_json(stored or "[]"), item]
        text = items.dump_json([*found[:_KEPT], *found[_KEPT:][-_KEPT:]])
        if db.one(*guarded(key, id, stored or "", [("HSET", key, id, text), *also])):
            return
    raise UnavailableError("others keep adding to this alert")


def put_silence(db: Database, keys: StructureKeys, silence: Silence) -> None:
    write = ("HSET", keys("silences"), silence.id, silence.model_dump_json())
    db.one(*atomic(keys("meta"), [write, *outbox.review(keys)]))


def read_silences(db: Database, structures: Sequence[StructureKeys]) -> list[Silence]:
    """Every silence, past ones included, in the order of their ends."""
    replies = db.many([("HVALS", keys("silences")) for keys in structures])
    found = [s for pair in zip(structures, replies, strict=True) for s in _parse_silences(*pair)]
    return sorted(found, key=lambda silence: silence.until)


def _parse_silences(keys: StructureKeys, texts: Sequence[bytes]) -> list[Silence]:
    update = {"structure": keys.id}
    return [Silence.model_validate_json(text).model_copy(update=update) for text in texts]
