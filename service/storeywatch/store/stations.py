"""What StationXML has said of a structure's streams."""

import math
from collections.abc import Callable, Mapping, Sequence

from pydantic import TypeAdapter

from storeywatch.domain.epoch import Epoch, Responses
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.response import Transfer
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.structures import Config, list_structures, reconfigure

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
    shaped = {code: tuple(e.response for e in own if e.response) for code, own in streams.items()}

    def revise(known: Responses) -> Responses:
        merged = {code: own for code, own in (known.streams | shaped).items() if own}
        return known.model_copy(update={"streams": merged})

    _commit(db, keys, commands, revise)


def delete_epochs(db: Database, keys: StructureKeys) -> None:
    _commit(db, keys, [("DEL", keys("stations"))], lambda _: Responses())


def note_recorded(
    db: Database, keys: StructureKeys, transfers: Mapping[str, Sequence[Transfer]], end: float
) -> None:
    """Keeps the responses of a record's channels, which hold up to its `end` at least."""

    def revise(known: Responses) -> Responses:
        channels = dict(known.channels)
        for name, fresh in transfers.items():
            ends = {_unending(each): each.end or end for each in channels.get(name, ())}
            for each in fresh:
                reached = min(each.end or math.inf, end + 1)
                ends[_unending(each)] = max(ends.pop(_unending(each), reached), reached)
            channels[name] = tuple(t.model_copy(update={"end": at}) for t, at in ends.items())
        return known.model_copy(update={"channels": channels})

    _commit(db, keys, [], revise)


def _unending(transfer: Transfer) -> Transfer:
    return transfer.model_copy(update={"end": None})


def _commit(
    db: Database,
    keys: StructureKeys,
    commands: Sequence[Command],
    revise: Callable[[Responses], Responses],
) -> None:
    """The responses are part of the configuration, since every analysis needs them."""

    def change(config: Config | None) -> list[Command]:
        if config is None:
            raise NotFoundError(f"there is no structure {keys.id!r}")
        known = Responses.model_validate_json(db.one("HGET", keys("meta"), "responses") or "{}")
        return [*commands, ("HSET", keys("meta"), "responses", revise(known).model_dump_json())]

    reconfigure(db, keys.id, change)


def raise_lateness(db: Database, id: str, lateness: float) -> None:
    def change(config: Config | None) -> list[Command]:
        if config is None:
            raise NotFoundError(f"there is no structure {id!r}")
        structure = config.structure
        longest = max(lateness, structure.monitor.lateness)
        monitor = structure.monitor.model_copy(update={"lateness": longest})
        document = structure.model_copy(update={"monitor": monitor}).model_dump_json()
        return [("HSET", structure_keys(id)("meta"), "structure", document)]

    reconfigure(db, id, change)


def read_revisions(db: Database) -> dict[str, str]:
    """For every structure, a text that changes with its configuration or its StationXML."""
    ids = list_structures(db)
    found = db.many([("HGET", structure_keys(id)("meta"), "revision") for id in ids])
    return {id: (revision or b"").decode() for id, revision in zip(ids, found, strict=True)}
