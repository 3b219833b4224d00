"""The long history: one value for each UTC day, kept for good.

What the service measured and what was imported lie in two hashes, so that each has one writer.
"""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, TypeVar

import msgspec
import numpy as np

from storeywatch.domain.history import Trend
from storeywatch.history.rows import OpenRows
from storeywatch.history.table import ROW, WATCHED, Table, is_index, overlaid
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys
from storeywatch_models.history.cells import DAY, medians
from storeywatch_models.signals.arrays import FloatArray

Source = Literal["history:imported", "history"]
Field = Literal["rows", "recent", "tracks", "offered", "trend", "expected"]
_SOURCES: tuple[Source, ...] = ("history:imported", "history")
"""The later one's values stand."""
_INDEX_STEP = 2.0**-11
"""Indices are rounded to this, far below their error, which makes them a quarter of the size."""
_Value = TypeVar("_Value")
_BATCH = 400
"""Days in one reply, so that ten years do not hold up the store."""


class _Day(msgspec.Struct, array_like=True):
    headings: str
    """One a line."""
    slots: bytes
    """Each row's half hour of the day."""
    summary: bytes
    """(column,), float32: the day's median; for the time watched, its sum."""
    values: bytes
    """(byte, column, row) of float32, deflated: like bytes lie together."""


_decode = msgspec.msgpack.Decoder(_Day).decode


def write_days(keys: StructureKeys, source: Source, table: Table) -> Iterator[Command]:
    """Replaces each day that the table has. Its times are the starts of half hours."""
    values, days = table.matrix(table.columns), table.time // DAY
    rounded = np.array([is_index(heading) for heading in table.columns], dtype=bool)
    values[:, rounded] = np.round(values[:, rounded] / _INDEX_STEP) * _INDEX_STEP
    starts, summaries = np.flatnonzero(np.diff(days, prepend=-np.inf)), medians(days, values)
    headings = np.array(list(table.columns), dtype=object)
    for first, last, summary in zip(starts, [*starts[1:], None], summaries, strict=False):
        part, used = values[first:last], ~np.isnan(summary)
        summary[headings == WATCHED] = np.nansum(part[:, headings == WATCHED])
        planes = np.ascontiguousarray(part[:, used].T, "<f4").view(np.uint8).reshape(-1, 4).T
        day = _Day(
            "\n".join(headings[used]),
            (table.time[first:last] % DAY // ROW).astype(np.uint8).tobytes(),
            summary[used].astype("<f4").tobytes(),
            zlib.compress(planes.tobytes()),
        )
        if used.any():
            yield "HSET", keys(source), int(days[first]), msgspec.msgpack.encode(day)


def _rows(number: int, day: _Day, daily: bool) -> tuple[FloatArray, FloatArray]:
    """Times, (row,), and values, (column, row)."""
    if daily:
        return np.array([number * DAY]), np.frombuffer(day.summary, "<f4")[:, None]
    planes = np.frombuffer(zlib.decompress(day.values), np.uint8).reshape(4, -1)
    time = number * DAY + ROW * np.frombuffer(day.slots, np.uint8).astype(float)
    return time, planes.T.copy().view("<f4").reshape(-1, len(time))


def read_days(
    db: Database, keys: StructureKeys, source: Source, days: Sequence[int], daily: bool = False
) -> Table:
    parts = []
    for at in range(0, len(days), _BATCH):
        batch = days[at : at + _BATCH]
        stored = zip(batch, db.one("HMGET", keys(source), *batch), strict=True)
        found = [(number, _decode(data)) for number, data in stored if data]
        for headings, run in groupby(found, key=lambda pair: pair[1].headings):
            times, values = zip(*(_rows(number, day, daily) for number, day in run), strict=True)
            columns = zip(headings.split("\n"), np.hstack(values), strict=True)
            parts.append(Table(np.concatenate(times), dict(columns)))
    return overlaid(parts)


def days_held(db: Database, keys: StructureKeys) -> list[int]:
    found = db.many([("HKEYS", keys(source)) for source in _SOURCES])
    return sorted({int(day) for days in found for day in days})


def read_table(
    db: Database,
    keys: StructureKeys,
    start: float = -math.inf,
    end: float = math.inf,
    *,
    daily: bool = False,
) -> Table:
    """The rows in [start, end), with those still being filled; if `daily`, each day's medians."""
    # The open rows first: one that closes meanwhile is then read twice, and not missed.
    filling = read(db, keys, "rows", OpenRows).table()
    days = [day for day in days_held(db, keys) if start - DAY < day * DAY < end]
    stored = [read_days(db, keys, source, days, daily) for source in _SOURCES]
    return overlaid([filling.medians(DAY) if daily else filling, *stored]).between(start, end)


def read(db: Database, keys: StructureKeys, field: Field, kind: type[_Value]) -> _Value:
    """An empty one if there is none. So is a damaged one, which must not stop the monitoring."""
    try:
        return msgspec.msgpack.decode(
            db.one("HGET", keys("history:state"), field) or b"", type=kind
        )
    except msgspec.DecodeError:
        return kind()


def write(keys: StructureKeys, field: Field, value: object) -> Command:
    return "HSET", keys("history:state"), field, msgspec.msgpack.encode(value)


def read_modes(db: Database, keys: StructureKeys) -> dict[str, float]:
    """The frequency in Hz by which each column of a mode is recognised."""
    return {name.decode(): float(f) for name, f in db.one("HGETALL", keys("history:modes")).items()}


def write_modes(keys: StructureKeys, modes: Mapping[str, float]) -> list[Command]:
    return [("HSET", keys("history:modes"), name, repr(f)) for name, f in modes.items()]


def read_trend(db: Database, keys: StructureKeys) -> Trend:
    text = read(db, keys, "trend", str)
    return Trend.model_validate_json(text) if text else Trend()


def read_expected(db: Database, keys: StructureKeys) -> Table:
    columns = read(db, keys, "expected", dict[str, bytes])
    time = np.frombuffer(columns.pop("time", b""), "<f4").astype(float) * DAY
    return Table(time, {heading: np.frombuffer(data, "<f4") for heading, data in columns.items()})


def write_trend(keys: StructureKeys, trend: Trend, expected: Table) -> list[Command]:
    columns = {"time": expected.time / DAY, **expected.columns}
    packed = {heading: values.astype("<f4").tobytes() for heading, values in columns.items()}
    return [write(keys, "trend", trend.model_dump_json()), write(keys, "expected", packed)]
