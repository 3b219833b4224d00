"""What StationXML has said of a structure's streams."""

import uuid
from collections.abc import Sequence

from pydantic import TypeAdapter

from storeywatch.domain.epoch import Epoch
from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.structures import list_structures

_EPOCHS = TypeAdapter(list[Epoch])


def read_epochs(db: Database, keys: StructureKeys) -> list[Epoch]:
    stored = db.one("HVALS", keys("stations"))
    epochs = [epoch for text in stored for epoch in _EPOCHS.validate_json(text)]
    return sorted(epochs, key=lambda epoch: epoch.code)


def write_epochs(db: Database, keys: StructureKeys, epochs: Sequence[Epoch]) -> None:
    """Replaces what was known of their streams. Other streams stay: each station has its file."""
    streams: dict[str, list[Epoch]] = {}
    for epoch in epochs:
        streams.setdefault(epoch.code, []).append(epoch)
    commands: list[Command] = [
        ("HSET", keys("stations"), code, _EPOCHS.dump_json(own)) for code, own in streams.items()
    ]
    _commit(db, keys, commands)


def delete_epochs(db: Database, keys: StructureKeys) -> None:
    _commit(db, keys, [("DEL", keys("stations"))])


def _commit(db: Database, keys: StructureKeys, commands: Sequence[Command]) -> None:
    revised = ("HSET", keys("meta"), "stations", uuid.uuid4().hex)
    db.one(*atomic(keys("meta"), [*commands, revised]))


def read_revisions(db: Database) -> dict[str, str]:
    """For every structure, a text that changes with its configuration or its StationXML."""
    ids = list_structures(db)
    found = db.many([("HMGET", structure_keys(id)("meta"), "revision", "stations") for id in ids])
    return {
        id: b"/".join(field or b"" for field in fields).decode()
        for id, fields in zip(ids, found, strict=True)
    }
