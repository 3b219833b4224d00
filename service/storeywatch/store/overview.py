"""The present state of many structures in few round trips, for the fleet's page and metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from storeywatch.domain.alert import Alert
from storeywatch.domain.earthquake import EventDigest
from storeywatch.ingest.live import Live
from storeywatch.store.alerts import read_firing
from storeywatch.store.database import Database
from storeywatch.store.earthquakes import read_digests, read_onsets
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
    last_record: float | None = None
    """When a record file last came, by the wall clock."""
    last_event: EventDigest | None = None
    """The newest event of a triggered site, which has nothing else to be judged by."""

    def without_curves(self) -> "Overview":
        found = self.latest.damage, self.latest.last_assessed
        damage, assessed = (without_curves(each) if each else None for each in found)
        return replace(self, latest=Latest(damage, assessed, self.latest.assessed_at))


def read_overviews(db: Database, ids: Sequence[str], outlined: bool = False) -> list[Overview]:
    """`outlined` ones cost far less: they have no marks, and only verdicts and damaged storeys."""
    keys = [structure_keys(id) for id in ids]
    fields = ("live", "last_record", *CONFIG_FIELDS, *LATEST_FIELDS)
    metas = db.many([("HMGET", each("meta"), *fields) for each in keys])
    marks = [[]] * len(ids) if outlined else db.many([("HVALS", each("marks")) for each in keys])
    split = 2 + len(CONFIG_FIELDS)
    overviews = [
        Overview(
            parse_config(id, meta[2:split]),
            Latest.parse(meta[split:], outlined),
            Live.decode(meta[0]),
            firing,
            [float(time) for time in times],
            float(meta[1]) if meta[1] else None,
        )
        for id, meta, firing, times in zip(ids, metas, read_firing(db, keys), marks, strict=True)
    ]
    sites = [o.config.structure for o in overviews]
    events = _newest_events(db, [site.id for site in sites if site.recording == "triggered"])
    return [
        replace(overview, last_event=events[id]) if id in events else overview
        for id, overview in zip(ids, overviews, strict=True)
    ]


def _newest_events(db: Database, ids: Sequence[str]) -> dict[str, EventDigest]:
    onsets = read_onsets(db, ids, -math.inf, math.inf, most=1)
    digests = read_digests(db, {each.structure: [each.event] for found in onsets for each in found})
    return {id: digest for id, found in digests.items() for digest in found.values()}
