"""The present state of many structures in few round trips, for the fleet's page and metrics."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from storeywatch.domain.alert import Alert
from storeywatch.domain.earthquake import EventDigest
from storeywatch.ingest.live import Live
from storeywatch.store.alerts import read_firing
from storeywatch.store.database import Database
from storeywatch.store.earthquakes import read_digests, read_newest_ids
from storeywatch.store.findings import LATEST_FIELDS, OUTLINE_FIELDS, Latest, without_curves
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
    alarming: Sequence[EventDigest] = ()
    """The events behind its critical alerts."""

    @property
    def id(self) -> str:
        return self.config.structure.id

    def without_curves(self) -> "Overview":
        found = self.latest.damage, self.latest.last_assessed
        damage, assessed = (without_curves(each) if each else None for each in found)
        return replace(self, latest=Latest(damage, assessed, self.latest.assessed_at))


def read_overviews(
    db: Database, ids: Sequence[str], outlined: bool = False, *, missing_ok: bool = False
) -> list[Overview]:
    """`outlined` ones cost far less: they have no marks, and only verdicts and damaged storeys.

    `missing_ok` leaves out a structure that was deleted since `ids` were listed.
    """
    keys = [structure_keys(id) for id in ids]
    fields = (
        "live",
        "last_record",
        *CONFIG_FIELDS,
        *(OUTLINE_FIELDS if outlined else LATEST_FIELDS),
    )
    metas = db.many([("HMGET", each("meta"), *fields) for each in keys])
    marks = [[]] * len(ids) if outlined else db.many([("HVALS", each("marks")) for each in keys])
    firing, newest = read_firing(db, keys), read_newest_ids(db, ids)
    alarms = [
        sorted({a.event for a in own if a.event and a.severity == "critical"}) for own in firing
    ]
    wanted = {
        id: list({*own, last} if last else own)
        for id, own, last in zip(ids, alarms, newest, strict=True)
    }
    digests, split = read_digests(db, wanted), 2 + len(CONFIG_FIELDS)
    return [
        Overview(
            parse_config(id, meta[2:split]),
            Latest.parse(meta[split:]),
            Live.decode(meta[0]),
            firing[at],
            [float(time) for time in marks[at]],
            float(meta[1]) if meta[1] else None,
            digests[id].get(newest[at] or ""),
            [digests[id][event] for event in alarms[at] if event in digests[id]],
        )
        for at, (id, meta) in enumerate(zip(ids, metas, strict=True))
        if meta[2] or not missing_ok
    ]
