"""Events at one time, across the fleet."""

import csv
import io
import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from storeywatch.api.context import Service, Time, Visible
from storeywatch.api.visits import Standing, Witness, span_of, visit_order, witness
from storeywatch.domain.alert import Alert, Remark
from storeywatch.domain.earthquake import GAP_SECONDS, EventDigest, Onset, group_onsets
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.event import Verdict
from storeywatch.domain.inspection import Inspection, Inspections, standing_decision
from storeywatch.domain.results import Result, storey_label
from storeywatch.domain.structure import Location
from storeywatch.domain.units import GRAVITY
from storeywatch.report.downloads import as_text, iso_time
from storeywatch.store import earthquakes
from storeywatch.store.database import Database
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import Overview, read_overviews

router = APIRouter(prefix="/v1/earthquakes", tags=["events"])

_REACH = 3600.0
"""s either side of a time within which the rest of its earthquake is looked for."""
_LATEST = 1e15
_WITHOUT_EVENT: dict[Witness, tuple[Standing, str]] = {
    "covered": ("no_event", "Its samples cover the shaking, which stayed below its trigger."),
    "awaited": ("cannot_tell", "Nothing has come from it yet that covers the shaking."),
    "gap": ("not_judged", "Its samples are missing for some or all of the shaking."),
    "unwatched": ("cannot_tell", "No accelerometer of it is known to have been sending then."),
}

Moment = Annotated[float, Path(ge=-_LATEST, le=_LATEST, allow_inf_nan=False)]


class EarthquakeSummary(Result):
    start: float
    """The start of the earliest event in it."""
    verdicts: dict[Verdict, int]
    """How many structures' events got each."""
    priorities: dict[Standing, int]
    """How many structures have each `Site.priority`, whether or not they had an event."""
    peak_ground_acceleration: float | None
    peak_ground_at_least: bool


class Earthquakes(Result):
    earthquakes: list[EarthquakeSummary]
    next: str | None


class Site(Result):
    """One structure in an earthquake."""

    id: str
    name: str | None
    location: Location | None
    event: EventDigest | None
    """Its worst event then; null if it recorded none."""
    priority: Standing
    """`no_event` only if its samples cover the shaking."""
    reason: str
    unheard: bool
    """It has no event, and its samples do not cover the shaking, so nothing is known."""
    not_judged: bool
    """The shaking fell in a gap, or it was strong and its verdict is `cannot_tell`."""
    inspection: Inspection | None
    """The newest for that event."""
    decision: Inspection | None
    """The building's standing decision."""
    acknowledged: list[Remark]
    """Who has taken on the event's firing alerts."""


class Earthquake(EarthquakeSummary):
    structures: list[Site]
    """All of the fleet, in the order in which to visit them."""


@router.get("")
def list_earthquakes(
    ids: Visible,
    service: Service,
    cursor: Time = None,
    limit: Annotated[int, Query(ge=1, le=50)] = 20,
) -> Earthquakes:
    """Newest first. Events that began within a minute of one another count as one."""
    most = 2 * limit + 1
    before = _LATEST if cursor is None else cursor
    found = earthquakes.read_onsets(service.db, ids, -_LATEST, before, most)
    groups = group_onsets(onset for onsets in found for onset in onsets)[::-1]
    # If a structure has older events than were read, earthquakes before those may be incomplete.
    horizon = max((onsets[-1].time for onsets in found if len(onsets) == most), default=None)
    whole = [g for g in groups if horizon is None or g[0].time > horizon + GAP_SECONDS]
    shown = whole[:limit] or groups[:1]
    overviews, now = read_overviews(service.db, ids, outlined=True, missing_ok=True), time.time()
    summaries = []
    for group in shown:
        if events := _worst_events(service.db, group):
            span = span_of(list(events.values()))
            standings = (_standing(each, events.get(each.id), span, now)[0] for each in overviews)
            summaries.append(_summary(group, events, standings))
    return Earthquakes(
        earthquakes=summaries,
        next=repr(shown[-1][0].time) if len(groups) > len(shown) or horizon is not None else None,
    )


@router.get("/{moment}")
def get_earthquake(moment: Moment, ids: Visible, service: Service) -> Earthquake:
    """The earthquake with an event that began within a minute of this Unix time."""
    db, now = service.db, time.time()
    found = earthquakes.read_onsets(db, ids, moment - _REACH, moment + _REACH)
    group = _nearest(group_onsets(onset for onsets in found for onset in onsets), moment)
    events = _worst_events(db, group)
    if not events:
        raise NotFoundError("the events of that time have just been joined or withdrawn")
    span = span_of(list(events.values()))
    overviews = read_overviews(db, ids, outlined=True, missing_ok=True)
    logs = read_inspections(db, [structure_keys(each.id) for each in overviews])
    sites = [
        _site(each, events.get(each.id), log, span, now)
        for each, log in zip(overviews, logs, strict=True)
    ]
    sites.sort(key=lambda s: visit_order(s.priority, s.event, s.event.loss if s.event else 0.0))
    summary = _summary(group, events, (site.priority for site in sites))
    return Earthquake(**dict(summary), structures=sites)


@router.get("/{moment}/structures.csv", response_class=Response)
def get_earthquake_table(moment: Moment, ids: Visible, service: Service) -> Response:
    """One row a structure, for a spreadsheet."""
    earthquake = get_earthquake(moment, ids, service)
    rows = [_row(site) for site in earthquake.structures]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows({key: as_text(value) for key, value in row.items()} for row in rows)
    dated = 0 <= earthquake.start < 1e11
    stamp = f"-{datetime.fromtimestamp(earthquake.start, UTC):%Y%m%dT%H%M%SZ}" if dated else ""
    name = f'attachment; filename="earthquake{stamp}.csv"'
    body = text.getvalue().encode("utf-8-sig")  # Excel needs the mark to read UTF-8
    return Response(body, 200, {"content-disposition": name}, "text/csv")


def _nearest(groups: list[list[Onset]], moment: float) -> list[Onset]:
    def distance(group: list[Onset]) -> float:
        return min(abs(onset.time - moment) for onset in group)

    if near := [group for group in groups if distance(group) <= GAP_SECONDS]:
        return min(near, key=distance)
    raise NotFoundError("no event began within a minute of that time")


def _worst_events(db: Database, group: list[Onset]) -> dict[str, EventDigest]:
    wanted: dict[str, list[str]] = {}
    for onset in group:
        wanted.setdefault(onset.structure, []).append(onset.event)
    return {
        id: max(digests.values(), key=lambda event: event.severity)
        for id, digests in earthquakes.read_digests(db, wanted).items()
        if digests
    }


def _summary(
    group: list[Onset], events: dict[str, EventDigest], standings: Iterable[Standing]
) -> EarthquakeSummary:
    peaks = [e.peak_ground_acceleration for e in events.values() if e.peak_ground_acceleration]
    return EarthquakeSummary(
        start=group[0].time,
        verdicts=Counter(event.verdict for event in events.values()),
        priorities=Counter(standings),
        peak_ground_acceleration=max(peaks, default=None),
        peak_ground_at_least=any(event.peak_ground_at_least for event in events.values()),
    )


def _alerts_of(overview: Overview, event: EventDigest | None) -> list[Alert]:
    return [a for a in overview.firing if event and a.event and event.includes(a.event)]


def _standing(
    overview: Overview, event: EventDigest | None, span: tuple[float, float], now: float
) -> tuple[Standing, str]:
    """With its reason."""
    if event is None:
        return _WITHOUT_EVENT[witness(overview, span, now)]
    paged = any(alert.kind == "event" for alert in _alerts_of(overview, event))
    return "not_judged" if paged and event.verdict == "cannot_tell" else event.verdict, event.reason


def _site(
    overview: Overview,
    event: EventDigest | None,
    log: list[Inspection],
    span: tuple[float, float],
    now: float,
) -> Site:
    structure, firing = overview.config.structure, _alerts_of(overview, event)
    priority, reason = _standing(overview, event, span, now)
    return Site(
        id=structure.id,
        name=structure.name,
        location=structure.location,
        event=event,
        priority=priority,
        reason=reason,
        unheard=event is None and priority != "no_event",
        not_judged=priority == "not_judged",
        inspection=next(iter(Inspections.of(event, log).in_force), None) if event and log else None,
        decision=standing_decision(log),
        acknowledged=list({r.by: r for alert in firing if (r := alert.acknowledged)}.values()),
    )


def _row(site: Site) -> dict[str, object]:
    event, inspection, location = (
        site.event,
        site.decision or site.inspection,
        site.location or Location(),
    )
    drift, ground = (event.drift, event.peak_ground_acceleration) if event else (None, None)
    return {
        "id": site.id,
        "name": site.name,
        "address": location.address,
        "latitude": location.latitude,
        "longitude": location.longitude,
        "start (UTC)": event and iso_time(event.start),
        "verdict": site.priority,
        "level": event and event.level,
        "storeys to inspect": event and "; ".join(f"storey {n}" for n in event.storeys),
        "peak ground acceleration (g)": ground and round(ground / GRAVITY, 4),
        "peak ground acceleration is a lower bound": event and event.peak_ground_at_least,
        "peak drift (%)": drift and round(100 * drift.ratio, 4),
        "peak drift is a lower bound": drift and drift.at_least,
        "peak drift is an estimate": drift and drift.estimated,
        "peak drift place": drift and f"storey {storey_label(drift.storeys)} in {drift.direction}",
        "drift limit (%)": drift and round(100 * drift.limit, 4),
        "reason": site.reason,
        "acknowledged by": "; ".join(remark.by for remark in site.acknowledged),
        "engineer": inspection and inspection.engineer,
        "decision": inspection and inspection.decision,
        "inspected on": inspection and inspection.date,
        "look first": event and "; ".join(f"storey {n}" for n in event.look_first),
    }
