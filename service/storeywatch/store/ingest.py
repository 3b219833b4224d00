"""Stores frames so that each sample is kept once, whoever else is writing."""

import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from storeywatch.domain.errors import (
    BadInputError,
    NotFoundError,
    StoreywatchError,
    UnavailableError,
)
from storeywatch.domain.frames import Frame, concatenated, read_frame
from storeywatch.domain.jobs import Rerun
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Record
from storeywatch.domain.structure import ID_PATTERN
from storeywatch.ingest import reruns
from storeywatch.store import blocks, structures
from storeywatch.store.database import Command, Database, script, unavailable
from storeywatch.store.keys import WAKE, StructureKeys, structure_keys
from storeywatch.store.packing import pack_samples
from storeywatch.store.refusals import RefusalLog

log = logging.getLogger(__name__)

_ROUNDS = 50
"""How often a frame is compared with the store while other writers keep changing its span."""
_BRIEF_SECONDS = 0.4
"""A shorter frame wakes the predictor with its partition's complement, which lets it wait for more.
Two or more such frames then cost little more than one."""


@dataclass(frozen=True)
class Receipt:
    """Counts of channel-samples."""

    accepted: int
    duplicates: int


@dataclass(frozen=True)
class _Known:
    revision: str
    channels: frozenset[str]


@dataclass
class _Write:
    keys: StructureKeys
    revision: str
    parts: dict[int, Frame]
    """The frames that it stores, by their places in the batch. Each follows the one before."""
    sent: list[int]
    """The channel-samples of each, repeats included."""
    late: str | None = None
    marks: dict[str, str] = field(default_factory=dict)
    """With `late`, the state of the store that `frame` was compared with."""
    reruns: list[Frame] = field(default_factory=list)
    """The samples that were kept as a second run, since they contradict stored ones."""

    @cached_property
    def frame(self) -> Frame:
        """The samples that are not known to be stored already."""
        [frame] = concatenated(self.parts.values())
        return frame

    def absorb(self, other: "_Write") -> bool:
        """Joins the next frame of a sender that does not wait for replies, if one block holds both.

        Backfill is then compared with the store, and flushed to disk, once for all its frames.
        """
        first, last = next(iter(self.parts.values())), next(reversed(self.parts.values()))
        [new] = other.parts.values()
        if not (
            other.revision == self.revision
            and new.names
            and new.names == last.names
            and new.time[0] - last.time[-1] > SAME_SAMPLE_SECONDS
            and new.time[-1] - first.time[0] <= blocks.BLOCK_SECONDS
        ):
            return False
        self.parts |= other.parts
        self.sent += other.sent
        return True

    def receipts(self) -> dict[int, Receipt]:
        kept = [self.frame, *self.reruns]
        accepted = [sum(frame.count for frame in kept)]
        if len(self.parts) > 1:
            ends = [part.time[-1] for part in self.parts.values()]
            totals = np.zeros(len(ends), dtype=int)
            for frame in kept:
                counts = np.r_[0, (~np.isnan(frame.values)).sum(axis=0).cumsum()]
                totals += counts[frame.time.searchsorted(ends, "right")]
            accepted = np.diff(totals, prepend=0).tolist()
        rows = zip(self.parts, accepted, self.sent, strict=True)
        return {at: Receipt(new, sent - new) for at, new, sent in rows}


class _Request(NamedTuple):
    """A write as the append script takes it."""

    fields: dict[str, Any]
    blocks: list[bytes]


Outcome = Receipt | StoreywatchError


class Intake:
    """Takes frames from any transport. One thread at a time may use it."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._known: dict[str, _Known] = {}
        self._refusals = RefusalLog(db)

    def store(self, sent: Sequence[tuple[str, bytes | str]]) -> list[Outcome]:
        """The outcome of each (structure id, frame). A receipt means that the frame is durable."""
        outcomes: dict[int, Outcome] = {}
        writes: list[_Write] = []
        newest: dict[str, _Write] = {}
        for at, (id, data) in enumerate(sent):
            try:
                write = self._prepare(at, id, data)
            except Exception as error:
                outcomes[at] = _refusal(error, id)
                if isinstance(error, BadInputError):
                    self._refusals.note(id, str(error))
                continue
            if not (id in newest and newest[id].absorb(write)):
                newest[id] = write
                writes.append(write)
        for write, reply in self._append_all(writes):
            try:
                outcomes |= self._settle(write, reply, sent)
            except Exception as error:
                outcomes |= dict.fromkeys(write.parts, _refusal(error, write.keys.id))
        return [outcomes[at] for at in range(len(sent))]

    def _append_all(self, writes: Sequence[_Write]) -> Iterator[tuple[_Write, Any]]:
        """Each write with the store's reply, or with the exception that kept it from one.

        One script takes them all, or in a Cluster those of each partition.
        """
        batches: dict[int, list[tuple[_Write, _Request]]] = {}
        try:
            apart = bool(writes) and self._db.is_cluster()
        except UnavailableError as error:
            yield from ((write, error) for write in writes)
            return
        for write in writes:
            try:
                request = _request(write)
            except Exception as error:
                yield write, error
                continue
            group = write.keys.partition.number if apart else 0
            batches.setdefault(group, []).append((write, request))
        try:
            replies = self._db.attempt([_append(batch) for batch in batches.values()])
        except UnavailableError as error:
            replies = [error] * len(batches)
        for batch, own in zip(batches.values(), replies, strict=True):
            for at, (write, _) in enumerate(batch):
                reply = own if isinstance(own, Exception) else own[at]
                yield write, unavailable(reply) if isinstance(reply, Exception) else reply

    def _prepare(self, at: int, id: str, data: bytes | str) -> _Write:
        if known := self._known.pop(id, None):
            try:
                frame = read_frame(data, known.channels, time.time())
            except StoreywatchError:
                known = None  # the structure may have gained the channel since
        if not known:
            if not re.fullmatch(ID_PATTERN, id):  # a topic or a WebSocket's path can hold anything
                raise NotFoundError(f"there is no structure {id[:100]!r}")
            config = structures.read_config(self._db, id)
            known = _Known(config.revision, frozenset(c.name for c in config.structure.channels))
            frame = read_frame(data, known.channels, time.time())
        self._known[id] = known
        return _Write(structure_keys(id), known.revision, {at: _tidy(frame)}, [frame.count])

    def _settle(
        self, write: _Write, reply: Any, sent: Sequence[tuple[str, bytes | str]]
    ) -> Mapping[int, Outcome]:
        for _ in range(_ROUNDS):
            match reply:
                case Exception():
                    raise reply
                case [b"stored"]:
                    return write.receipts()
                case [b"reconfigured"]:
                    self._known.pop(write.keys.id, None)
                    again = self.store([sent[at] for at in write.parts])
                    return dict(zip(write.parts, again, strict=True))
                case [b"compare", late, marks]:
                    named = zip(write.frame.names, marks, strict=True)
                    write.marks = {name: mark.decode() for name, mark in named if mark}
                    write.late = late.decode()
                    stored = self._stored(write)
                    write.frame = _tidy(_without(self._pass_on_rerun(write, stored), stored))
            [(_, reply)] = self._append_all([write])
        raise UnavailableError("too many senders are writing the same span at once")

    def _pass_on_rerun(self, write: _Write, stored: Record) -> Frame:
        """Hands the samples that contradict stored ones to the predictor; returns the rest."""
        frame = write.frame
        conflicts = reruns.conflicting(frame, stored)
        if not conflicts.any():
            return frame
        rerun = _tidy(Frame(frame.time, frame.names, np.where(conflicts, frame.values, np.nan)))
        for block in blocks.cut_blocks(rerun):
            structures.send(self._db, write.keys.id, Rerun(pack_samples(block)))
        if len(rerun.time) >= reruns.SHORTEST_RUN:  # of a few stray values, the first stands
            write.reruns.append(rerun)
        return Frame(frame.time, frame.names, np.where(conflicts, np.nan, frame.values))

    def _stored(self, write: _Write) -> Record:
        times = write.frame.time
        step = float(times[-1] - times[0]) / max(len(times) - 1, 1)
        margin = 2 * SAME_SAMPLE_SECONDS + min(step, 1.0)  # to the stored sample on either side
        start, end = float(times[0]) - margin, float(times[-1]) + margin
        return blocks.read_first_run(self._db, write.keys, start, end, write.frame.names)


def _refusal(error: Exception, id: str) -> StoreywatchError:
    """A fault of ours with one frame must not fail the others of its batch."""
    if isinstance(error, StoreywatchError):
        return error
    log.error("a frame failed", exc_info=error, extra={"structure": id})
    return StoreywatchError("an unexpected failure; the log has the cause")


def _tidy(frame: Frame) -> Frame:
    """In order of time, with one row for each sample, and no empty row or channel."""
    time, values = frame.time, frame.values
    if np.count_nonzero(time[1:] - time[:-1] <= SAME_SAMPLE_SECONDS):
        order = np.argsort(time, kind="stable")
        starts = np.flatnonzero(np.diff(time[order], prepend=-np.inf) > SAME_SAMPLE_SECONDS)
        rows = np.where(np.isnan(values[:, order]), len(time), order)
        first = np.minimum.reduceat(rows, starts, axis=1)
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        time, values = time[order][starts], np.take_along_axis(padded, first, axis=1)
        frame = Frame(time, frame.names, values)
    if 0 < frame.count == values.size:
        return frame
    missing = np.isnan(values)
    used, filled = ~missing.all(axis=1), ~missing.all(axis=0)
    names = tuple(frame.names[row] for row in np.flatnonzero(used))
    return Frame(time[filled], names, values[used][:, filled])


def _without(frame: Frame, stored: Record) -> Frame:
    values = frame.values.copy()
    for row, name in zip(values, frame.names, strict=True):
        if series := stored.channels.get(name):
            after = series.time.searchsorted(frame.time - SAME_SAMPLE_SECONDS)
            nearest = series.time[after.clip(max=len(series) - 1)]
            row[np.abs(nearest - frame.time) <= SAME_SAMPLE_SECONDS] = np.nan
    return Frame(frame.time, frame.names, values)


def _request(write: _Write) -> _Request:
    frame, keys = write.frame, write.keys
    pieces = blocks.cut_blocks(frame) if frame.names else []
    spans = [(float(p.time[0]), float(p.time[-1]), p.values.size) for p in pieces]
    # Marks need only bound a channel's samples, so the frame's span serves for all its channels.
    first, last = (spans[0][0], spans[-1][1]) if spans else (0.0, 0.0)
    number = keys.partition.number
    fields = {
        "structure": keys.id,
        "revision": write.revision,
        "names": frame.names,
        "first": repr(first),
        "last": repr(last),
        "blocks": [(repr(start), repr(end), str(size)) for start, end, size in spans],
        "count": frame.count,
        "frames": len(write.parts) if write.late is None else 0,
        "seen": write.late is not None and {"late": write.late, "marks": write.marks},
        "wake": str(~number if last - first < _BRIEF_SECONDS else number),
    }
    return _Request(fields, [pack_samples(piece) for piece in pieces])


def _append(batch: Sequence[tuple[_Write, _Request]]) -> Command:
    touched = [batch[0][0].keys.partition("counters")]
    for write, _ in batch:
        touched += map(write.keys, ("meta", "marks", "samples", "samples:data"))
        touched.append(write.keys.partition("stream"))
    document = {
        "tolerance": SAME_SAMPLE_SECONDS,
        "channel": WAKE + "predict",
        "requests": [request.fields for _, request in batch],
    }
    data = [block for _, request in batch for block in request.blocks]
    return script("append", touched, msgspec.json.encode(document), *data)
