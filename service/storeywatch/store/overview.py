"""The present state of many structures in few round trips, for the fleet's page and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from storeywatch.domain.alert import Alert
from storeywatch.ingest.live import Live
from storeywatch.store.alerts import read_firing
from storeywatch.store.database import Command, Database
from storeywatch.store.findings import LATEST_FIELDS, Latest, without_curves
from storeywatch.store.keys import structure_keys
from storeywatch.store.structures import CONFIG_FIELDS, Config, parse_config


@dataclass(frozen=True)
class Overview:
    config: Config
    latest: Latest
    live: Live
    firing: list[Alert]
    marks: list[float]
    """The time of each channel's newest acknowledged sample, read by a predictor or not."""

    def without_curves(self) -> "Overview":
        found = self.latest.damage, self.latest.last_assessed
        damage, assessed = (without_curves(each) if each else None for each in found)
        return replace(self, latest=Latest(damage, assessed, self.latest.assessed_at))


def read_overviews(db: Database, ids: Sequence[str]) -> list[Overview]:
    keys = [structure_keys(id) for id in ids]
    fields = ("live", *CONFIG_FIELDS, *LATEST_FIELDS)
    metas = db.many([("HMGET", each("meta"), *fields) for each in keys])
    marks = db.many([("HVALS", each("marks")) for each in keys])
    # Until a predictor has taken a structure over from release 0.1, its checkpoint has these keys.
    old = [id for id, meta in zip(ids, metas, strict=True) if meta[0] is None]
    reads: list[Command] = [("HGET", structure_keys(id)("meta"), "checkpoint") for id in old]
    earlier = dict(zip(old, db.many(reads), strict=True))
    split = 1 + len(CONFIG_FIELDS)
    return [
        Overview(
            parse_config(id, meta[1:split]),
            Latest.parse(meta[split:]),
            Live.decode(meta[0] or earlier.get(id)),
            firing,
            [float(time) for time in times],
        )
        for id, meta, firing, times in zip(ids, metas, read_firing(db, keys), marks, strict=True)
    ]
