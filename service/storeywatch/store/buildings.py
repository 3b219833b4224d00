"""Buildings as the notification policy sees them."""

from collections.abc import Mapping, Sequence

import msgspec

from storeywatch.alerts.policy import Building, Ledger
from storeywatch.domain.earthquake import level_rank
from storeywatch.store import alerts, earthquakes, findings, structures
from storeywatch.store.database import Database
from storeywatch.store.keys import structure_keys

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
        )
    return buildings


def _named(ledger: Ledger) -> set[str]:
    unsent = {each.alert for account in ledger.values() for each in account.unsent}
    told = {id for account in ledger.values() for id in account.told}
    return told | {msgspec.json.decode(text)["id"] for text in unsent}


def read_urgencies(db: Database, ids: Sequence[str]) -> dict[str, float]:
    """0 with no critical alert. Otherwise damage that was seen comes before shaking that could not
    be judged, then the damage level, the drift over its limit, and the stiffness lost."""
    firing = alerts.read_firing(db, [structure_keys(id) for id in ids], as_written=True)
    alarms = {
        id: critical
        for id, found in zip(ids, firing, strict=True)
        if (critical := [alert for alert in found if alert.severity == "critical"])
    }
    digests = earthquakes.read_digests(
        db, {id: [alert.event for alert in found if alert.event] for id, found in alarms.items()}
    )
    latest = db.many(
        [("HMGET", structure_keys(id)("meta"), *findings.LATEST_FIELDS) for id in alarms]
    )
    urgencies = dict.fromkeys(ids, 0.0)
    for (id, found), fields in zip(alarms.items(), latest, strict=True):
        events, assessed = digests[id].values(), findings.Latest.parse(fields, True).last_assessed
        seen = any(alert.kind != "event" for alert in found)
        level = max((level_rank(event.level) for event in events), default=0)
        drift = max((e.drift.ratio / e.drift.limit for e in events if e.drift), default=0.0)
        loss = max((each.index for each in assessed.indices), default=0.0) if assessed else 0.0
        over = min(max(drift, 1.0), _FAR_OVER_LIMIT)
        urgencies[id] = 1e5 * seen + 1e4 * level + 100 * over + loss
    return urgencies
