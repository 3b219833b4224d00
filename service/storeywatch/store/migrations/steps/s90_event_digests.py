"""Only the whole of an event was stored. This runs after the steps that rewrite events."""

import zlib

from storeywatch.domain.event import Event
from storeywatch.store.findings import write_event
from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import Commits, OldStore, skipping_damage


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    digests, figures = (
        store.one("HKEYS", keys(f"events:{name}")) for name in ("digests", "figures")
    )
    for id in set(store.one("HKEYS", keys("events"))) - (set(digests) & set(figures)):
        stored = store.one("HGET", keys("events"), id)
        with skipping_damage(keys("events")):
            yield write_event(keys, Event.model_validate_json(zlib.decompress(stored)))
