"""Buildings as the notification policy sees them."""

from collections.abc import Mapping, Sequence

import msgspec

from storeywatch.alerts.policy import Building, Ledger
from storeywatch.domain.earthquake import greatest_loss
from storeywatch.store import alerts, structures
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import Overview, read_overviews

_FAR_OVER_LIMIT = 99.0
"""Times its limit, beyond which a drift orders nothing."""


def read_buildings(db: Database, ledgers: Mapping[str, Ledger]) -> dict[str, Building]:
    """Each with its firing alerts and those that its ledger names. A deleted one has only an id."""
    keys = [structure_keys(id) for id in ledgers]
    configs = db.many([("HMGET", each("meta"), *structures.CONFIG_FIELDS) for each in keys])
    firing = db.many([("SMEMBERS", each("alerts:firing")) for each in keys])
    wanted = [
        (each, sorted({*(id.decode() for id in ids), *_named(ledgers[each.id])}))
        for each, ids in zip(keys, firing, strict=True)
    ]
    present, silences = alerts.read_alerts(db, wanted), alerts.read_silences(db, keys)
    buildings = {}
    for id, fields, found in zip(ledgers, configs, present, strict=True):
        structure = structures.parse_config(id, fields).structure if fields[0] else None
        buildings[id] = Building(
            id,
            structure.name if structure else None,
            structure.location.address if structure and structure.location else None,
            {alert.id: alert for alert in found},
            [silence for silence in silences if silence.structure == id],
            structure.timezone if structure else None,
        )
    return buildings


def _named(ledger: Ledger) -> set[str]:
    unsent = {each.alert for account in ledger.values() for each in account.unsent}
    told = {id for account in ledger.values() for id in account.told}
    return told | {msgspec.json.decode(text)["id"] for text in unsent}


def read_urgencies(db: Database, ids: Sequence[str]) -> dict[str, float]:
    """The fleet's order as one number, for a sorted set; 0 with no critical alert."""
    overviews = read_overviews(db, alerts.with_firing(db, ids), outlined=True, missing_ok=True)
    return dict.fromkeys(ids, 0.0) | {x.id: _urgency(x) for x in overviews}


def _urgency(overview: Overview) -> float:
    kinds = {alert.kind for alert in overview.firing if alert.severity == "critical"}
    if not kinds:
        return 0.0
    event = max(overview.alarming, key=lambda each: each.severity, default=None)
    _, level, of_limit = event.severity if event else (0, 0, 0.0)
    loss = max(event.loss if event else 0.0, greatest_loss(overview.latest.last_assessed))
    judged, over = kinds != {"event"}, min(max(of_limit, 1.0), _FAR_OVER_LIMIT)
    return 1e5 * judged + 1e4 * level + 100 * over + loss
