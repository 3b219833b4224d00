"""Samples and residuals in order of sample time: packed frames under a sorted index."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from storeywatch.domain.errors import TooLargeError
from storeywatch.domain.frames import Frame, join_frames
from storeywatch.domain.limits import MAX_FRAME_SPANS
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.ingest.reruns import overlay
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys
from storeywatch.store.packing import pack_residuals, unpack

BLOCK_SECONDS = 30.0
"""The longest block. The index is by a block's end, so this bounds a search by its start."""
_FETCH = 128
"""Blocks read in one request, so that reading a long span does not delay others' writes."""


class _Entry(NamedTuple):
    number: int
    start: float
    name: bytes


def cut_blocks(frame: Frame, most: float = MAX_FRAME_SPANS) -> list[Frame]:
    """A frame, in order of time, as blocks."""
    if frame.time[-1] - frame.time[0] <= BLOCK_SECONDS:
        return [frame]
    cuts = np.flatnonzero(np.diff(frame.time // BLOCK_SECONDS)) + 1
    if len(cuts) >= most:
        raise TooLargeError(
            f"a frame has samples in at most {most} spans of {BLOCK_SECONDS:.0f} s; "
            "send smaller frames"
        )
    pieces = zip(np.split(frame.time, cuts), np.split(frame.values, cuts, axis=1), strict=True)
    return [Frame(time, frame.names, values) for time, values in pieces]


def _entries(db: Database, index: str, start: float, end: float) -> list[_Entry]:
    """The blocks that overlap [start, end)."""
    entries = []
    for name in db.one("ZRANGEBYSCORE", index, start, end + BLOCK_SECONDS):
        number, first = name.split()[:2]
        if float(first) < end:
            entries.append(_Entry(int(number), float(first), name))
    return entries


def _fetch(db: Database, index: str, entries: list[_Entry]) -> Iterator[Frame]:
    for at in range(0, len(entries), _FETCH):
        names = [entry.name for entry in entries[at : at + _FETCH]]
        for data in db.one("HMGET", f"{index}:data", *names):
            if data is not None:  # trimmed since the index was read
                yield unpack(data)


def read_first_run(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
    through: float = math.inf,
) -> Record:
    """The samples in [start, end) as sent, from the blocks numbered up to `through`."""
    entries = [e for e in _entries(db, keys("samples"), start, end) if e.number <= through]
    return join_frames(_fetch(db, keys("samples"), entries), channels).between(start, end)


def read_samples(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
    through: float = math.inf,
) -> Record:
    """Like `read_first_run`, but with the right run of the samples that came twice."""
    first = read_first_run(db, keys, start, end, channels, through)
    return overlay(first, read_reruns(db, keys, start, end, channels))


def read_reruns(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
) -> Record:
    entries = sorted(_entries(db, keys("reruns"), start, end), reverse=True)
    return join_frames(_fetch(db, keys("reruns"), entries), channels).between(start, end)


def write_rerun(keys: StructureKeys, number: int, frame: Frame, block: bytes) -> list[Command]:
    name = f"{number} {float(frame.time[0])!r}"
    return [
        ("ZADD", keys("reruns"), float(frame.time[-1]), name),
        ("HSET", keys("reruns:data"), name, block),
    ]


def read_page(
    db: Database, keys: StructureKeys, channel: str, start: float, end: float, rows: int
) -> Series:
    """The first `rows` samples of a channel in [start, end), without reading all the others."""
    entries = sorted(_entries(db, keys("samples"), start, end), key=lambda entry: entry.start)
    frames: list[Frame] = []
    count = 0
    for at in range(0, len(entries), _FETCH):
        for frame in _fetch(db, keys("samples"), entries[at : at + _FETCH]):
            if channel in frame.names:
                row = frame.values[[frame.names.index(channel)]]
                frames.append(Frame(frame.time, (channel,), row))
                count += len(frame.time)
        rest = entries[at + _FETCH :][:1]
        if count >= rows or not rest:
            complete = rest[0].start if rest else end
            found = join_frames(frames).channels.get(channel, NO_SAMPLES).between(start, complete)
            if len(found) >= rows or not rest:
                first = Record({channel: found} if len(found) else {})
                rerun = read_reruns(db, keys, start, complete, [channel])
                found = overlay(first, rerun).channels.get(channel, NO_SAMPLES)
                return Series(found.time[:rows], found.values[:rows])
    return NO_SAMPLES


def read_residuals(db: Database, keys: StructureKeys, channel: str, samples: Series) -> Series:
    """The newest residual of each sample, in SI; NaN where there is none."""
    residual = np.full(len(samples), np.nan)
    if len(samples):
        span = float(samples.time[0]), math.nextafter(samples.time[-1], math.inf)
        entries = sorted(_entries(db, keys("residuals"), *span))
        for frame in _fetch(db, keys("residuals"), entries):
            if channel in frame.names:
                rows = samples.time.searchsorted(frame.time).clip(max=len(samples) - 1)
                same = samples.time[rows] == frame.time
                residual[rows[same]] = frame.values[frame.names.index(channel), same]
    return Series(samples.time, residual)


def write_residuals(keys: StructureKeys, number: int, frame: Frame) -> list[Command]:
    """Where frames overlap, the one with the greater `number` stands."""
    commands: list[Command] = []
    for block in cut_blocks(frame, most=math.inf):
        name = f"{number} {float(block.time[0])!r}"
        commands.append(("ZADD", keys("residuals"), float(block.time[-1]), name))
        commands.append(("HSET", keys("residuals:data"), name, pack_residuals(block)))
    return commands


def trim(keys: StructureKeys, start: float, end: float, read: int) -> list[Command]:
    """Drops the blocks that end in a span, except those after number `read` and what jobs need."""
    jobs = [keys(f"jobs:{lane}") for lane in ("first", "urgent", "routine", "commission")]
    return [
        ("TRIM", keys("samples"), keys("samples:data"), *jobs, start, end, read),
        ("TRIM", keys("residuals"), keys("residuals:data"), *jobs, start, end, 2**53),
        ("TRIM", keys("reruns"), keys("reruns:data"), *jobs, start, end, 2**53),
    ]
