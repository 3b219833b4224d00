"""The baseline that was trained on a structure's masses and stiffnesses alone."""

from storeywatch.domain.jobs import Reconfigured
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys
from storeywatch.store.structures import tell_predictor


def is_stored(db: Database, keys: StructureKeys, design: str) -> bool:
    return bool(db.one("HGET", keys("meta"), "design") == design.encode())


def read(db: Database, keys: StructureKeys, design: str) -> bytes | None:
    """Its file; empty if this design gives no baseline, and None if it is not trained yet."""
    stored, file = db.one("HMGET", keys("meta"), "design", "design:file")
    return bytes(file) if stored == design.encode() else None


def write(keys: StructureKeys, design: str, file: bytes) -> list[Command]:
    stored = ("HSET", keys("meta"), "design", design, "design:file", file)
    return [stored, *tell_predictor(keys, Reconfigured())]
