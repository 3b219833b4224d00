"""Every structure, in the order in which to visit them."""

import time
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query

from storeywatch.api.context import Service, Visible
from storeywatch.api.receivers import undeliverable
from storeywatch.api.status import (
    Priority,
    StructureStatus,
    condition_of,
    damage_of,
    priority_of,
    status_of,
)
from storeywatch.api.visits import PRIORITIES, span_of, visit_order, witness
from storeywatch.domain.earthquake import (
    GAP_SECONDS,
    EventDigest,
    Onset,
    greatest_loss,
    group_onsets,
    level_rank,
)
from storeywatch.domain.event import Level
from storeywatch.domain.inspection import Inspection, Inspections, standing_decision
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Location, Structure
from storeywatch.store import earthquakes
from storeywatch.store.database import Database
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import Overview, read_overviews

router = APIRouter(tags=["structures"])


class Ranking(Result):
    """Why a structure stands where it does in the order."""

    priority: Priority
    level: Level | None
    """The worst damage level of the events behind its firing alerts."""
    event: EventDigest | None
    """The worst of those events, or else the newest event."""
    inspection: Inspection | None
    """The newest inspection for that event."""
    decision: Inspection | None
    """The building's standing decision."""
    missed: float | None
    """The start of an earthquake that has critical alerts open elsewhere, and that fell in a gap
    of this structure's samples."""


class FleetEntry(StructureStatus):
    storeys: int
    location: Location | None
    visit: Ranking


class Fleet(Result):
    time: float
    """The server's wall clock."""
    structures: list[FleetEntry]
    counts: dict[Priority, int]
    """How many structures have each priority, whatever the filters."""
    next: str | None
    warnings: list[str]
    """Whose critical alerts would reach nobody."""


class _Place(NamedTuple):
    order: tuple[float, ...]
    structure: Structure
    priority: Priority
    event: EventDigest | None
    missed: float | None


@router.get("/v1/fleet")
def get_fleet(
    ids: Visible,
    service: Service,
    priority: Priority | None = None,
    structure: Annotated[str | None, Query(max_length=64)] = None,
    search: Annotated[str, Query(max_length=200)] = "",
    cursor: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10**9)] = 10**9,
) -> Fleet:
    """Every structure's status, without restoring-force curves, in the order to visit them.

    `search` keeps those whose id, name or address contains it, whatever the case and accents.
    """
    db, now = service.db, time.time()
    outlines = read_overviews(db, ids, outlined=True, missing_ok=True)
    missed = _missed(db, outlines, now)
    places = [_place(each, missed.get(each.id), now) for each in outlines]
    wanted = _plain(search.strip())
    kept = [
        place
        for place in sorted(places, key=lambda place: place.order)
        if priority in (None, place.priority)
        and structure in (None, place.structure.id)
        and (not wanted or _matches(place.structure, wanted))
    ]
    counts = Counter(place.priority for place in places)
    return Fleet(
        time=now,
        structures=_entries(db, kept[cursor : cursor + limit], now),
        counts={each: counts[each] for each in PRIORITIES},
        next=str(cursor + limit) if len(kept) > cursor + limit else None,
        warnings=undeliverable(service, ids),
    )


def _plain(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _matches(structure: Structure, wanted: str) -> bool:
    address = structure.location.address if structure.location else None
    return any(wanted in _plain(text or "") for text in (structure.id, structure.name, address))


def _missed(db: Database, outlines: Sequence[Overview], now: float) -> dict[str, float]:
    """`Ranking.missed`, for the structures that have it."""
    alarming = {
        Onset(event.start, each.id, event.id): event for each in outlines for event in each.alarming
    }
    missed: dict[str, float] = {}
    for group in group_onsets(alarming):
        start, end = span = span_of([alarming[onset] for onset in group])
        ids = [each.id for each in outlines if witness(each, span, now) == "gap"]
        own = earthquakes.read_onsets(db, ids, start - GAP_SECONDS, end + GAP_SECONDS, most=1)
        missed |= {id: start for id, onsets in zip(ids, own, strict=True) if not onsets}
    return missed


def _place(outline: Overview, missed: float | None, now: float) -> _Place:
    damage = damage_of(outline, now)
    priority = priority_of(outline, condition_of(outline, damage, now))
    if missed is not None and priority != "inspect":
        priority = "not_judged"
    worst = max(outline.alarming, key=lambda event: event.severity, default=None)
    loss = worst.loss if worst else greatest_loss(damage.last_assessed or damage)
    event = worst or outline.last_event
    # Where the urgency has another cause, an old event's level and drift say nothing of it.
    order = visit_order(priority, worst if priority in ("inspect", "not_judged") else event, loss)
    return _Place(order, outline.config.structure, priority, event, missed)


def _entries(db: Database, places: Sequence[_Place], now: float) -> list[FleetEntry]:
    by_id = {place.structure.id: place for place in places}
    overviews = read_overviews(db, list(by_id), missing_ok=True)
    logs = read_inspections(db, [structure_keys(each.id) for each in overviews])
    entries = []
    for overview, log in zip(overviews, logs, strict=True):
        place = by_id[overview.id]
        saved = Inspections.of(place.event, log).in_force if place.event else []
        visit = Ranking(
            priority=place.priority,
            level=max((event.level for event in overview.alarming), key=level_rank, default=None),
            event=place.event,
            inspection=next(iter(saved), None),
            decision=standing_decision(log),
            missed=place.missed,
        )
        entries.append(
            FleetEntry(
                **dict(status_of(overview.without_curves(), now)),
                storeys=len(place.structure.storeys),
                location=place.structure.location,
                visit=visit,
            )
        )
    return entries
