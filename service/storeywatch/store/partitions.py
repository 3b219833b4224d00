"""A predictor's hold on a partition: its lease, its stream and its commits."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from storeywatch.domain.frames import Frame
from storeywatch.domain.jobs import Message
from storeywatch.store.database import Command, Database, atomic, guarded, script
from storeywatch.store.keys import ALL_PARTITIONS, PartitionKeys, StructureKeys

_BATCH_ENTRIES = 500
_BATCH_BYTES = 2**20
"""A partition with a backlog takes turns with the others in batches of this size."""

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

    @property
    def arrived(self) -> float:
        """By the store's wall clock."""
        return int(self.position.split(b"-")[0]) / 1000

    def content(self) -> Frame | Message:
        return Frame.from_binary(self.data) if self.block else _decode_message(self.data)


def acquire(db: Database, numbers: Sequence[int]) -> list[tuple[Lease, list[str]]]:
    """Takes partitions from whoever holds them; gives each lease with its structures."""
    leases = [Lease(ALL_PARTITIONS[number], uuid.uuid4().hex) for number in numbers]
    db.many(
        [atomic(x.keys("lease"), [("HSET", x.keys("lease"), "fence", x.fence)]) for x in leases]
    )
    found = db.many([("SMEMBERS", lease.keys("structures")) for lease in leases])
    return [(x, [id.decode() for id in ids]) for x, ids in zip(leases, found, strict=True)]


def read(db: Database, leases: Sequence[Lease]) -> list[list[Entry] | None]:
    """The next entries of each partition; None where the lease is lost."""
    sizes = _BATCH_ENTRIES, _BATCH_BYTES
    replies = db.many(
        [
            script("read", [x.keys("lease"), x.keys("stream")], x.fence, x.keys("s:"), *sizes)
            for x in leases
        ]
    )
    return [None if reply is None else [_entry(*row) for row in reply] for reply in replies]


def _entry(position: bytes, structure: bytes, block: bytes, data: bytes) -> Entry:
    return Entry(position, structure.decode(), int(block.split()[0]) if block else None, data)


def is_full(batch: Sequence[Entry]) -> bool:
    """Whether more entries may wait behind these."""
    return len(batch) >= _BATCH_ENTRIES or sum(len(entry.data) for entry in batch) >= _BATCH_BYTES


def commit(lease: Lease, batch: Sequence[Entry], commands: Sequence[Command]) -> Command:
    """The results of a batch together with the fact that it was read."""
    steps = list(commands)
    if batch:
        milliseconds, serial = batch[-1].position.split(b"-")
        unread = b"%s-%d" % (milliseconds, int(serial) + 1)
        steps.append(("HSET", lease.keys("lease"), "position", batch[-1].position))
        steps.append(("XTRIM", lease.keys("stream"), "MINID", unread))
    return guarded(lease.keys("lease"), "fence", lease.fence, steps)


def read_checkpoint(db: Database, keys: StructureKeys) -> bytes | None:
    checkpoint: bytes | None = db.one("HGET", keys("meta"), "checkpoint")
    return checkpoint


def write_checkpoint(keys: StructureKeys, checkpoint: bytes) -> Command:
    return ("HSET", keys("meta"), "checkpoint", checkpoint)


def oldest_unread(db: Database) -> float | None:
    """When the entry that has waited longest for a predictor arrived, by the wall clock."""
    heads = db.many([("XRANGE", keys("stream"), "-", "+", "COUNT", 1) for keys in ALL_PARTITIONS])
    return min((int(head[0][0].split(b"-")[0]) / 1000 for head in heads if head), default=None)
