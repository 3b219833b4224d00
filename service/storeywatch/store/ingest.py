"""Stores frames so that each sample is kept once, whoever else is writing."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from storeywatch.domain.errors import (
    BadInputError,
    NotFoundError,
    StoreywatchError,
    UnavailableError,
)
from storeywatch.domain.frames import Frame, read_frame
from storeywatch.domain.limits import SAME_SAMPLE_SECONDS
from storeywatch.domain.record import Record
from storeywatch.domain.structure import ID_PATTERN
from storeywatch.store import blocks, structures
from storeywatch.store.database import Command, Database, script
from storeywatch.store.keys import WAKE, StructureKeys, structure_keys
from storeywatch.store.refusals import RefusalLog

log = logging.getLogger(__name__)

_ROUNDS = 50
"""Of comparing a frame with the store, when other writers keep changing the same span."""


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
    sent: int
    frame: Frame
    """What is not known to be stored already."""
    late: str | None = None
    marks: dict[str, str] = field(default_factory=dict)
    """With `late`, the state of the store that `frame` was compared with."""

    @property
    def receipt(self) -> Receipt:
        accepted = self.frame.count
        return Receipt(accepted, self.sent - accepted)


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
        writes: dict[int, tuple[_Write, Command]] = {}
        for at, (id, data) in enumerate(sent):
            try:
                write = self._prepare(id, data)
                writes[at] = write, _append(write)
            except Exception as error:
                outcomes[at] = _refusal(error, id)
                if isinstance(error, BadInputError):
                    self._refusals.note(id, str(error))
        try:
            replies = self._db.attempt([command for _, command in writes.values()])
        except UnavailableError as error:
            replies = [error] * len(writes)
        for (at, (write, _)), reply in zip(writes.items(), replies, strict=True):
            try:
                outcomes[at] = self._settle(write, reply, sent[at][1])
            except Exception as error:
                outcomes[at] = _refusal(error, write.keys.id)
        return [outcomes[at] for at in range(len(sent))]

    def _prepare(self, id: str, data: bytes | str) -> _Write:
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
        return _Write(structure_keys(id), known.revision, frame.count, _tidy(frame))

    def _settle(self, write: _Write, reply: Any, data: bytes | str) -> Receipt:
        for _ in range(_ROUNDS):
            match reply:
                case Exception():
                    raise reply
                case [b"stored"]:
                    return write.receipt
                case [b"reconfigured"]:
                    self._known.pop(write.keys.id, None)
                    write = self._prepare(write.keys.id, data)
                case [b"compare", late, marks]:
                    named = zip(write.frame.names, marks, strict=True)
                    write.marks = {name: mark.decode() for name, mark in named if mark}
                    write.late = late.decode()
                    write.frame = _tidy(_without(write.frame, self._stored(write)))
            reply = self._db.one(*_append(write))
        raise UnavailableError("too many senders are writing the same span at once")

    def _stored(self, write: _Write) -> Record:
        margin = 2 * SAME_SAMPLE_SECONDS
        start, end = float(write.frame.time[0]) - margin, float(write.frame.time[-1]) + margin
        return blocks.read_samples(self._db, write.keys, start, end, write.frame.names)


def _refusal(error: Exception, id: str) -> StoreywatchError:
    """A fault of ours with one frame must not fail the others of its batch."""
    if isinstance(error, StoreywatchError):
        return error
    log.error("a frame failed", exc_info=error, extra={"structure": id})
    return StoreywatchError("an unexpected failure; the log has the cause")


def _tidy(frame: Frame) -> Frame:
    """In order of time, with one row for each sample, and no empty row or channel."""
    time, values = frame.time, frame.values
    if (time[1:] - time[:-1] <= SAME_SAMPLE_SECONDS).any():
        order = np.argsort(time, kind="stable")
        starts = np.flatnonzero(np.diff(time[order], prepend=-np.inf) > SAME_SAMPLE_SECONDS)
        rows = np.where(np.isnan(values[:, order]), len(time), order)
        first = np.minimum.reduceat(rows, starts, axis=1)
        padded = np.column_stack([values, np.full(len(values), np.nan)])
        time, values = time[order][starts], np.take_along_axis(padded, first, axis=1)
    missing = np.isnan(values)
    if values.size and not missing.any():
        return Frame(time, frame.names, values)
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


def _append(write: _Write) -> Command:
    frame, keys = write.frame, write.keys
    pieces = blocks.cut_blocks(frame) if frame.names else []
    # Marks need only bound a channel's samples, so the frame's span serves for all its channels.
    ends = [repr(float(frame.time[at])) for at in (0, -1)] if frame.names else ["", ""]
    request = {
        "structure": keys.id,
        "revision": write.revision,
        "tolerance": SAME_SAMPLE_SECONDS,
        "names": frame.names,
        "first": ends[0],
        "last": ends[1],
        "blocks": [[repr(float(piece.time[at])) for at in (0, -1)] for piece in pieces],
        "seen": write.late is not None and {"late": write.late, "marks": write.marks},
        "channel": WAKE + "predict",
        "partition": keys.partition.number,
    }
    touched = [keys(name) for name in ("meta", "marks", "samples", "samples:data")]
    data = [piece.to_binary() for piece in pieces]
    return script(
        "append", [*touched, keys.partition("stream")], msgspec.json.encode(request), *data
    )
