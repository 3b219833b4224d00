"""The latest assessments had no outline. This runs after the steps that rewrite them."""

from storeywatch.store import findings
from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import Commits, OldStore, skipping_damage


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    with skipping_damage(keys("meta")):
        latest = findings.read_latest(store, keys)
        if latest.damage and not store.one("HEXISTS", keys("meta"), findings.OUTLINE_FIELDS[0]):
            yield [findings.write_latest(keys, latest)]
