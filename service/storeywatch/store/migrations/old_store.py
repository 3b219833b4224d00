"""The store as a step sees it, and ways to rewrite each kind of stored document."""

import logging
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec

from storeywatch.domain.errors import BadInputError
from storeywatch.domain.receiver import Receiver
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import PartitionKeys, StructureKeys

log = logging.getLogger(__name__)

Commits = Iterable[Sequence[Command]]
Document = dict[Any, Any]
Edit = Callable[[Document], None]
"""Changes a document in place, or leaves it as it is."""
Conversion = Callable[[bytes], bytes]
"""Gives stored bytes back unchanged if they are in today's format."""
Fields = dict[bytes, bytes]

_BATCH = 200
"""Values read and committed at once, which bounds memory and each script's time."""


def _editing(edit: Edit, codec: Any) -> Conversion:
    def convert(data: bytes) -> bytes:
        document = codec.decode(data, type=dict)
        before = codec.encode(document)
        edit(document)
        return data if (after := codec.encode(document)) == before else after

    return convert


def in_json(edit: Edit) -> Conversion:
    return _editing(edit, msgspec.json)


def in_msgpack(edit: Edit) -> Conversion:
    return _editing(edit, msgspec.msgpack)


def in_zipped_json(edit: Edit) -> Conversion:
    def convert(data: bytes) -> bytes:
        text = zlib.decompress(data)
        return data if (new := in_json(edit)(text)) == text else zlib.compress(new)

    return convert


def within(field: str, edit: Edit) -> Edit:
    """Edits the JSON text that a message or a job may carry in `field`."""

    def edit_carrier(carrier: Document) -> None:
        if text := carrier.get(field):
            carrier[field] = in_json(edit)(text.encode()).decode()

    return edit_carrier


@contextmanager
def skipping_damage(key: str) -> Iterator[None]:
    """One damaged value must not keep the whole service down."""
    try:
        yield
    except (BadInputError, msgspec.DecodeError, zlib.error, ValueError, LookupError, TypeError):
        log.warning("a damaged value is left as it is", extra={"key": key})


def converted(key: str, data: bytes | None, convert: Conversion) -> bytes | None:
    """None if there is nothing to write."""
    with skipping_damage(key):
        if data and (new := convert(data)) != data:
            return new
    return None


class OldStore(Database):
    def __init__(self, url: str, webhook: Receiver | None = None) -> None:
        super().__init__(url)
        self.webhook = webhook
        """The receiver that the environment sets, which the store does not hold."""

    def scan_hash(self, key: str) -> Iterator[Fields]:
        names = self.one("HKEYS", key)
        for at in range(0, len(names), _BATCH):
            batch = names[at : at + _BATCH]
            values = self.one("HMGET", key, *batch)
            yield {name: data for name, data in zip(batch, values, strict=True) if data}

    def scan_stream(self, key: str) -> Iterator[list[tuple[bytes, Fields]]]:
        start = b"-"
        while rows := self.one("XRANGE", key, start, "+", "COUNT", _BATCH):
            yield rows
            start = b"(" + rows[-1][0]

    def rewrite_field(self, key: str, field: str, convert: Conversion) -> Commits:
        if new := converted(key, self.one("HGET", key, field), convert):
            yield [("HSET", key, field, new)]

    def rewrite_hash(self, key: str, convert: Conversion) -> Commits:
        for batch in self.scan_hash(key):
            found = {name: converted(key, data, convert) for name, data in batch.items()}
            yield [("HSET", key, name, new) for name, new in found.items() if new]

    def rewrite_sorted_set(self, key: str, convert: Conversion) -> Commits:
        """Reads it whole, since rewriting reorders members that have the same score."""
        found = self.one("ZRANGE", key, 0, -1, "WITHSCORES")
        for at in range(0, len(found), 2 * _BATCH):
            batch, commands = found[at : at + 2 * _BATCH], list[Command]()
            for data, score in zip(batch[::2], batch[1::2], strict=True):
                if new := converted(key, data, convert):
                    commands += [("ZREM", key, data), ("ZADD", key, score, new)]
            yield commands

    def rewrite_stream(self, key: str, change: Callable[[Fields], Fields]) -> Commits:
        """Entries cannot be edited, so a copy with the same ids takes the stream's place."""
        if all(change(fields) == fields for rows in self.scan_stream(key) for _, fields in rows):
            return
        copy = f"{key}:migrated"
        yield [("DEL", copy)]
        for rows in self.scan_stream(key):
            yield [
                ("XADD", copy, id, *(word for pair in change(fields).items() for word in pair))
                for id, fields in rows
            ]
        yield [("RENAME", copy, key)]

    def rewrite_messages(self, keys: PartitionKeys, edit: Edit) -> Commits:
        """The messages that no predictor has read yet. Each has its kind in "type"."""

        def change(fields: Fields) -> Fields:
            new = converted(keys("stream"), fields.get(b"message"), in_msgpack(edit))
            return fields | {b"message": new} if new else fields

        return self.rewrite_stream(keys("stream"), change)

    def rewrite_events(self, keys: StructureKeys, edit: Edit) -> Commits:
        """Their digests and figures are dropped, for the last step to make anew."""
        for commands in self.rewrite_hash(keys("events"), in_zipped_json(edit)):
            derived = keys("events:digests"), keys("events:figures")
            yield [*commands, *(("HDEL", key, each[2]) for each in commands for key in derived)]
        yield from self.rewrite_sorted_set(keys("jobs:networks"), in_json(within("event", edit)))

    def rewrite_assessments(self, keys: StructureKeys, edit: Edit) -> Commits:
        """The latest ones and the history, but not those within events."""
        for field in ("damage", "last_assessed"):
            yield from self.rewrite_field(keys("meta"), field, in_json(edit))
        yield from self.rewrite_sorted_set(keys("assessments"), in_zipped_json(edit))
