"""Samples and residuals in order of sample time: packed frames under a sorted index."""

import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from storeywatch.domain.errors import TooLargeError
from storeywatch.domain.frames import Frame, join_frames
from storeywatch.domain.limits import MAX_FRAME_SPANS
from storeywatch.domain.record import NO_SAMPLES, Record, Series
from storeywatch.ingest.reruns import overlay
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys
from storeywatch.store.packing import pack_residuals, unpack
from storeywatch_models.signals.arrays import IntArray

BLOCK_SECONDS = 30.0
"""The longest block. The index is by a block's end, so this bounds a search by its start."""
_FETCH = 128
"""Blocks read in one request, so that reading a long span does not delay others' writes."""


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


class _Index:
    """The blocks that overlap a span, as they stood when it was made."""

    def __init__(self, db: Database, key: str, start: float, end: float) -> None:
        self._db, self._data = db, f"{key}:data"
        reply = db.one("ZRANGEBYSCORE", key, start, end + BLOCK_SECONDS, "WITHSCORES")
        self._names: list[bytes] = reply[::2]
        table = np.array(b" ".join(reply).split(), dtype=np.float64).reshape(-1, 3)
        self.numbers, self.starts, self._ends = table.T
        self._decoded: dict[int, Frame] = {}

    def places(self, start: float, end: float) -> IntArray:
        """Of those that overlap [start, end), in the order of their ends."""
        return np.flatnonzero((self._ends >= start) & (self.starts < end))

    def by_number(self, start: float, end: float) -> IntArray:
        places = self.places(start, end)
        return places[np.argsort(self.numbers[places], kind="stable")]

    def fetch(self, places: Sequence[int]) -> Iterator[tuple[int, Frame]]:
        for at in range(0, len(places), _FETCH):
            part = places[at : at + _FETCH]
            found = self._db.one("HMGET", self._data, *(self._names[place] for place in part))
            for place, data in zip(part, found, strict=True):
                if data is not None:  # trimmed since the index was read
                    yield place, unpack(data)

    def _frames(self, places: IntArray) -> list[Frame]:
        wanted, decoded = places.tolist(), self._decoded
        decoded.update(self.fetch([place for place in wanted if place not in decoded]))
        return [decoded[place] for place in wanted if place in decoded]

    def first_values(
        self, start: float, end: float, channels: Collection[str] | None, through: float
    ) -> Record:
        places = self.places(start, end)
        frames = self._frames(places[self.numbers[places] <= through])
        return join_frames(frames, channels).between(start, end)

    def last_values(self, start: float, end: float, channels: Collection[str] | None) -> Record:
        frames = self._frames(self.by_number(start, end)[::-1])
        return join_frames(frames, channels).between(start, end)


class Excerpt:
    """A structure's samples from `since` to `until`, as they stood when it was made.

    No block is decoded twice, however the reads overlap.
    """

    def __init__(self, db: Database, keys: StructureKeys, since: float, until: float) -> None:
        self._span = since, until
        self._first = _Index(db, keys("samples"), since, until)
        self._reruns = _Index(db, keys("reruns"), since, until)

    def _within(self, start: float, end: float) -> tuple[float, float]:
        since, until = self._span
        return min(max(start, since), end), min(end, until)

    def read(
        self,
        start: float,
        end: float,
        channels: Collection[str] | None = None,
        through: float = math.inf,
    ) -> Record:
        """Like `read_first_run`, but with the right run of the samples that came twice."""
        span = self._within(start, end)
        first = self._first.first_values(*span, channels, through)
        return overlay(first, self._reruns.last_values(*span, channels))

    def state(self, start: float, end: float) -> tuple[float, ...]:
        """Differs between two excerpts if what they read in [start, end) may differ."""
        span = self._within(start, end)
        if span[0] >= span[1]:
            return ()
        first, reruns = (one.numbers[one.places(*span)] for one in (self._first, self._reruns))
        return *span, len(first), float(first.sum()), len(reruns), float(reruns.sum())


def read_first_run(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
    through: float = math.inf,
) -> Record:
    """The samples in [start, end) as sent, from the blocks numbered up to `through`."""
    return _Index(db, keys("samples"), start, end).first_values(start, end, channels, through)


def read_samples(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
    through: float = math.inf,
) -> Record:
    return Excerpt(db, keys, start, end).read(start, end, channels, through)


def read_reruns(
    db: Database,
    keys: StructureKeys,
    start: float,
    end: float,
    channels: Collection[str] | None = None,
) -> Record:
    return _Index(db, keys("reruns"), start, end).last_values(start, end, channels)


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
    index = _Index(db, keys("samples"), start, end)
    places = sorted(index.places(start, end).tolist(), key=index.starts.item)
    frames: list[Frame] = []
    count = 0
    for at in range(0, len(places), _FETCH):
        for _, frame in index.fetch(places[at : at + _FETCH]):
            if channel in frame.names:
                row = frame.values[[frame.names.index(channel)]]
                frames.append(Frame(frame.time, (channel,), row))
                count += len(frame.time)
        rest = places[at + _FETCH :][:1]
        if count >= rows or not rest:
            complete = float(index.starts[rest[0]]) if rest else end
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
        index = _Index(db, keys("residuals"), *span)
        for _, frame in index.fetch(index.by_number(*span).tolist()):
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
