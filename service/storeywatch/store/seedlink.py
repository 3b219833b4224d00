"""How far the `seedlink` role has stored each station of each server."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import SEEDLINK


class Position(Struct, frozen=True):
    """The last packet that is durable."""

    sequence: int
    time: float | None
    """The time of its first sample. A server that no longer has the number resumes from this."""


def read_positions(db: Database, server: str, stations: list[str]) -> dict[str, Position]:
    stored = db.one("HMGET", SEEDLINK, *(f"{server}/{station}" for station in stations))
    return {
        station: msgspec.json.decode(text, type=Position)
        for station, text in zip(stations, stored, strict=True)
        if text
    }


def write_positions(db: Database, server: str, positions: Mapping[str, Position]) -> None:
    commands: list[Command] = [
        ("HSET", SEEDLINK, f"{server}/{station}", msgspec.json.encode(position))
        for station, position in positions.items()
    ]
    db.one(*atomic(SEEDLINK, commands))
