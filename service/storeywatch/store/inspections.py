"""Engineers' findings. Every saved version is kept."""

from collections.abc import Sequence

from storeywatch.domain.inspection import Inspection
from storeywatch.store.database import Database
from storeywatch.store.keys import StructureKeys


def add_inspection(db: Database, keys: StructureKeys, inspection: Inspection) -> None:
    db.one("LPUSH", keys("inspections"), inspection.model_dump_json())


def read_inspections(db: Database, structures: Sequence[StructureKeys]) -> list[list[Inspection]]:
    """For each structure, the versions for all its events, newest first."""
    stored = db.many([("LRANGE", keys("inspections"), 0, -1) for keys in structures])
    return [[Inspection.model_validate_json(text) for text in texts] for texts in stored]
