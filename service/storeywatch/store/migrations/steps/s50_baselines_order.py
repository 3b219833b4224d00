"""Versions of a baseline had no index by time, so every list read them all."""

import msgspec

from storeywatch.store.database import Command
from storeywatch.store.keys import StructureKeys
from storeywatch.store.migrations.old_store import Commits, OldStore, skipping_damage


def structure(store: OldStore, keys: StructureKeys) -> Commits:
    for batch in store.scan_hash(keys("baselines")):
        commands: list[Command] = []
        for id, version in batch.items():
            with skipping_damage(keys("baselines")):
                created = msgspec.json.decode(version)["created"]["time"]
                commands.append(("ZADD", keys("baselines:order"), "NX", created, id))
        yield commands
