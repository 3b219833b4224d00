"""A predictor's hold on a partition: its lease, its stream and its commits."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from storeywatch.domain.errors import UnavailableError
from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import Message
from storeywatch.store.database import Command, Database, atomic, guarded
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, StructureKeys, structure_keys
from storeywatch.store.packing import unpack

_BATCH_ENTRIES = 500
_BATCH_SAMPLES = 2**17
"""A partition with a backlog takes turns with the others in batches of this size."""

_Fields = dict[bytes, bytes]
_decode_message = msgspec.msgpack.Decoder(Message).decode


@dataclass(frozen=True)
class Lease:
    keys: PartitionKeys
    fence: str
    """Never used twice. Each read and commit checks it, so a former holder changes nothing."""


@dataclass(frozen=True)
class Entry:
    position: bytes
    structure: str
    block: int | None
    """The number of the block of samples; None for a message."""
    data: bytes
    """Empty for a block that has been trimmed."""
    size: int = 0
    """Channel-samples in the block."""

    @property
    def arrived(self) -> float:
        """By the store's wall clock."""
        return int(self.position.split(b"-")[0]) / 1000

    def content(self) -> Frame | Message:
        return unpack(self.data) if self.block else _decode_message(self.data)


def acquire(db: Database, numbers: Sequence[int]) -> list[tuple[Lease, list[str]]]:
    """Takes partitions from whoever holds them; gives each lease with its structures.

    Those that the store cannot serve now are left out.
    """
    leases = [Lease(ALL_PARTITIONS[number], uuid.uuid4().hex) for number in numbers]
    taken = db.attempt(
        [atomic(x.keys("lease"), [("HSET", x.keys("lease"), "fence", x.fence)]) for x in leases]
    )
    found = db.attempt([("SMEMBERS", lease.keys("structures")) for lease in leases])
    return [
        (lease, [id.decode() for id in ids])
        for lease, done, ids in zip(leases, taken, found, strict=True)
        if not _failed(done, ids)
    ]


def read(db: Database, leases: Sequence[Lease]) -> list[list[Entry] | None]:
    """The next entries of each partition; None where the lease is lost or cannot be checked.

    A commit trims the stream, so all that it holds is unread.
    """
    commands: list[Command] = []
    for lease in leases:
        commands.append(("XRANGE", lease.keys("stream"), "-", "+", "COUNT", _BATCH_ENTRIES))
        commands.append(("HGET", lease.keys("lease"), "fence"))
    replies = db.attempt(commands)
    batches = [
        None if _failed(rows) or fence != lease.fence.encode() else _within_size(rows)
        for lease, rows, fence in zip(leases, replies[::2], replies[1::2], strict=True)
    ]
    wanted = [(position, fields) for batch in batches for position, fields in batch or ()]
    blocks = iter(
        db.attempt(
            [
                ("HGET", structure_keys(f[b"structure"].decode())("samples:data"), f[b"block"])
                for _, f in wanted
                if b"block" in f
            ]
        )
    )
    found: list[list[Entry] | None] = []
    for batch in batches:
        contents = [next(blocks) if b"block" in f else f[b"message"] for _, f in batch or ()]
        if batch is None or _failed(*contents):
            found.append(None)
        else:
            found.append([_entry(*row, data) for row, data in zip(batch, contents, strict=True)])
    return found


def _failed(*replies: Any) -> bool:
    return any(isinstance(reply, UnavailableError) for reply in replies)


def _size(fields: _Fields) -> int:
    return int(fields.get(b"size", 0))


def _within_size(rows: list[tuple[bytes, _Fields]]) -> list[tuple[bytes, _Fields]]:
    size = 0
    for count, (_, fields) in enumerate(rows, 1):
        size += _size(fields)
        if size >= _BATCH_SAMPLES:
            return rows[:count]
    return rows


def _entry(position: bytes, fields: _Fields, data: bytes | None) -> Entry:
    block = int(fields[b"block"].split()[0]) if b"block" in fields else None
    return Entry(position, fields[b"structure"].decode(), block, data or b"", _size(fields))


def is_full(batch: Sequence[Entry]) -> bool:
    """Whether more entries may wait behind these."""
    return len(batch) >= _BATCH_ENTRIES or sum(entry.size for entry in batch) >= _BATCH_SAMPLES


def commit(lease: Lease, batch: Sequence[Entry], commands: Sequence[Command]) -> Command:
    """The results of a batch together with the fact that it was read."""
    steps = list(commands)
    if batch:
        milliseconds, serial = batch[-1].position.split(b"-")
        unread = b"%s-%d" % (milliseconds, int(serial) + 1)
        steps.append(("XTRIM", lease.keys("stream"), "MINID", unread))
    return guarded(lease.keys("lease"), "fence", lease.fence, steps)


def read_checkpoint(db: Database, keys: StructureKeys) -> tuple[bytes | None, bytes | None]:
    """The predictor's own state, and the part that it publishes."""
    checkpoint, live = db.one("HMGET", keys("meta"), "checkpoint", "live")
    return checkpoint, live


def write_checkpoint(keys: StructureKeys, checkpoint: bytes, live: bytes) -> Command:
    return ("HSET", keys("meta"), "checkpoint", checkpoint, "live", live)


def set_aside(keys: StructureKeys, entry: Entry) -> list[Command]:
    """Keeps the latest entries that the predictor failed on, for whoever looks into it."""
    return [("LPUSH", keys("set_aside"), entry.data), ("LTRIM", keys("set_aside"), 0, 99)]


def read_snapshots(db: Database, keys: StructureKeys) -> bytes | None:
    snapshots: bytes | None = db.one("HGET", keys("meta"), "snapshots")
    return snapshots


def write_snapshots(keys: StructureKeys, snapshots: bytes) -> Command:
    return ("HSET", keys("meta"), "snapshots", snapshots)


def oldest_unread(db: Database) -> float | None:
    """When the entry that has waited longest for a predictor arrived, by the wall clock."""
    heads = db.many([("XRANGE", keys("stream"), "-", "+", "COUNT", 1) for keys in ALL_PARTITIONS])
    return min((int(head[0][0].split(b"-")[0]) / 1000 for head in heads if head), default=None)
