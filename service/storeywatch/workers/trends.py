"""Judges a structure's history, and offers its seasons as a new version of the baseline."""

import time

import numpy as np

from storeywatch.assessment.baseline import Baseline
from storeywatch.commissioning.summary import summarise
from storeywatch.domain.alert import Remark
from storeywatch.domain.history import Trend
from storeywatch.domain.jobs import TrendJudged
from storeywatch.history.rows import Tracks
from storeywatch.history.seasons import with_seasons
from storeywatch.history.table import WEATHER, Table, channel_heading
from storeywatch.history.trend import first_judged, judge
from storeywatch.store import alerts, history, structures
from storeywatch.store.database import Command, Database
from storeywatch.store.keys import StructureKeys, structure_keys
from storeywatch.store.offers import standing_offer
from storeywatch_models.history.cells import DAY, YEAR

_JUDGED = 3 * YEAR
"""s of history that are judged: each season three times, at a cost that does not grow."""


def judge_history(db: Database, id: str, afresh: bool) -> list[Command]:
    keys, config = structure_keys(id), structures.read_config(db, id)
    last, tracks = history.read_trend(db, keys), history.read(db, keys, "tracks", Tracks)
    start = max(history.days_held(db, keys), default=0) * DAY - _JUDGED
    until = None if afresh else last.learnt_until
    if tracks.since and any(change.found <= tracks.since for change in last.changes):
        last, until = Trend(since=tracks.since), None  # it was commissioned again as it now is
    table = history.read_table(db, keys, max(start, last.since or start))
    if len(table) and until and table.time[0] < start + DAY:
        until = max(until, start + YEAR)
    slow = config.structure.slow_channels
    weather = [channel_heading(channel) for channel in slow if channel.quantity in WEATHER]
    trend, expected = judge(table, weather, max(until or 0, first_judged(table) or 0) or None)
    trend = trend.model_copy(update={"since": last.since})
    return [
        *history.write_trend(keys, trend, expected),
        *_offer(db, keys, config, table, trend, tracks),
        *structures.tell_predictor(keys, TrendJudged(trend.model_dump_json())),
    ]


def _offer(
    db: Database,
    keys: StructureKeys,
    config: structures.Config,
    table: Table,
    trend: Trend,
    tracks: Tracks,
) -> list[Command]:
    """Each baseline is offered seasons once, and again only when more months are known."""
    if not config.baseline or config.misfit or config.baseline != tracks.baseline:
        return []
    if not trend.modes or np.ptp(table.time) < YEAR or not all(c.undone for c in trend.changes):
        return []
    offered = config.baseline, trend.months_known
    damaged = any(alert.kind == "damage" for alert in alerts.read_firing(db, [keys])[0])
    if damaged or history.read(db, keys, "offered", list) == list(offered):
        return []
    standing = standing_offer(db, config, *structures.list_versions(db, keys.id))
    file = structures.read_baseline_file(db, keys.id, standing.id if standing else config.baseline)
    tracked = [name for name in trend.modes if name in tracks.frequencies]
    modes = {name: (tracks.frequencies[name], tracks.directions[name]) for name in tracked}
    baseline = with_seasons(Baseline.from_bytes(file), table, modes, config.structure.thermometers)
    if baseline is None:
        return []
    version = structures.BaselineVersion(
        id=baseline.id,
        created=Remark(by="storeywatch", time=time.time()),
        source=f"baseline {config.baseline} and the seasons of {trend.months_known} months",
        summary=summarise(baseline).model_dump(mode="json"),
        structure=baseline.structure,
        extends=config.baseline,
        events=standing.events if standing else [],
    )
    added = structures.add_version(keys, version, baseline.to_bytes())
    return [*added, history.write(keys, "offered", offered)]
