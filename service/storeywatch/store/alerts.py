"""Alerts, their acknowledgements, and silences.

Only a structure's predictor writes an alert. What people add lies beside it, so neither side can
overwrite the other, and is joined to it when it is read.
"""

import time
from collections.abc import Iterator, Sequence
from itertools import islice

from pydantic import TypeAdapter

from storeywatch.domain.alert import Acknowledgement, Alert, Silence, TimelineEntry
from storeywatch.domain.errors import NotFoundError, UnavailableError
from storeywatch.store import outbox
from storeywatch.store.database import Command, Database, atomic, guarded
from storeywatch.store.keys import StructureKeys

_CHUNK = 200
"""Alerts read at once while a list is filtered."""
_MOST_ACKNOWLEDGEMENTS = 100

_acknowledgements = TypeAdapter(list[Acknowledgement])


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
            commands += [("HMGET", keys(name), *ids) for name in ("alerts", "alerts:acknowledged")]
            commands.append(("HVALS", keys("silences")))
    replies, now = iter(db.many(commands)), time.time()
    found: list[list[Alert]] = []
    for keys, ids in wanted:
        if not ids:
            found.append([])
            continue
        texts, answers, silences = islice(replies, 3)
        pairs = [
            (Alert.model_validate_json(t), a) for t, a in zip(texts, answers, strict=True) if t
        ]
        held = _parse_silences(keys, silences)
        found.append([x if as_written else _joined(x, _parse(a), held, now) for x, a in pairs])
    return found


def _parse(stored: bytes | None) -> list[Acknowledgement]:
    return _acknowledgements.validate_json(stored) if stored else []


def _joined(
    alert: Alert, answers: list[Acknowledgement], silences: list[Silence], now: float
) -> Alert:
    timeline = [*alert.timeline]
    for each in answers:
        fields = {"revision": each.revision, "text": each.note, "by": each.by}
        timeline.append(TimelineEntry(time=each.time, what="acknowledged", **fields))
    began = alert.timeline[0].time if alert.timeline else now
    ended = now if alert.state == "firing" or not alert.timeline else alert.timeline[-1].time
    for silence in silences:
        if silence.holds(alert.kind, at := max(began, silence.start)) and at <= ended:
            revision = max((e.revision for e in alert.timeline if e.time <= at), default=1)
            fields = {"revision": revision, "text": silence.created.note, "by": silence.created.by}
            timeline.append(TimelineEntry(time=at, what="silenced", **fields))
    current = [each.remark for each in answers if each.revision == alert.revision]
    holding = [s.until for s in silences if s.holds(alert.kind, now) and alert.state == "firing"]
    return alert.model_copy(
        update={
            "acknowledged": current[-1] if current else None,
            "silenced_until": max(holding, default=None),
            "timeline": sorted(timeline, key=lambda entry: entry.time),
        }
    )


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
    key = keys("alerts:acknowledged")
    for _ in range(20):
        stored = db.one("HGET", key, id)
        first, *rest = [*_parse(stored), answer]
        text = _acknowledgements.dump_json([first, *rest[-_MOST_ACKNOWLEDGEMENTS:]])
        if db.one(*guarded(key, id, stored or "", [("HSET", key, id, text)])):
            return
    raise UnavailableError("others keep acknowledging this alert")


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
