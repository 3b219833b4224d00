"""A baseline's summary had no modes and no advice."""

from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import Commits, Document, OldStore, in_json

_ADDED: Document = {
    "modes": [],
    "warnings": [],
    "spectrum": None,
    "smallest_losses": [],
    "next_sensor": None,
}


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    return store.rewrite_hash(keys("baselines"), in_json(_completed))


def _completed(version: Document) -> None:
    for name, empty in _ADDED.items():
        version["summary"].setdefault(name, empty)
