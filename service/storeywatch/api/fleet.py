"""Every structure, in the order in which to visit them."""

import time
from collections import Counter
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Query

from storeywatch.api.context import Service, Visible
from storeywatch.api.status import StructureStatus, status_of
from storeywatch.domain.alert import Alert
from storeywatch.domain.earthquake import EventDigest, level_rank
from storeywatch.domain.event import Level
from storeywatch.domain.inspection import Inspection
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Location, Structure
from storeywatch.store import earthquakes
from storeywatch.store.database import Database
from storeywatch.store.inspections import read_inspections
from storeywatch.store.keys import structure_keys
from storeywatch.store.overview import read_overviews

router = APIRouter(tags=["structures"])

Priority = Literal[
    "inspect", "not_judged", "warning", "cannot_tell", "partly_checked", "no_change_seen"
]
"""Most urgent first. `not_judged` follows strong shaking that could not be judged."""
PRIORITIES: tuple[Priority, ...] = get_args(Priority)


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
    """The newest inspection, for any event, in which an engineer decided."""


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


@router.get("/v1/fleet")
def get_fleet(
    ids: Visible,
    service: Service,
    priority: Priority | None = None,
    search: Annotated[str, Query(max_length=200)] = "",
    cursor: Annotated[int, Query(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Query(ge=1, le=10**9)] = 10**9,
) -> Fleet:
    """Every structure's status, without restoring-force curves, in the order to visit them.

    `search` keeps those whose id, name or address contains it.
    """
    db, now = service.db, time.time()
    outlines = read_overviews(db, ids, outlined=True)
    found = {
        each.config.structure.id for each in outlines if _matches(each.config.structure, search)
    }
    ranked = _ranked(db, [status_of(each, now, with_channels=False) for each in outlines])
    kept = [
        state.id for state in ranked if state.id in found and priority in (None, _priority(state))
    ]
    shown = [each.without_curves() for each in read_overviews(db, kept[cursor : cursor + limit])]
    states = [status_of(overview, now) for overview in shown]
    entries = [
        FleetEntry(
            **dict(state),
            storeys=len(overview.config.structure.storeys),
            location=overview.config.structure.location,
            visit=visit,
        )
        for overview, state, visit in zip(shown, states, _visits(db, states), strict=True)
    ]
    counts = Counter(map(_priority, ranked))
    return Fleet(
        time=now,
        structures=entries,
        counts={each: counts[each] for each in PRIORITIES},
        next=str(cursor + limit) if len(kept) > cursor + limit else None,
    )


def _matches(structure: Structure, search: str) -> bool:
    address = structure.location.address if structure.location else None
    wanted = search.strip().casefold()
    return any(
        wanted in (text or "").casefold() for text in (structure.id, structure.name, address)
    )


def _critical(state: StructureStatus) -> list[Alert]:
    return [alert for alert in state.alerts if alert.severity == "critical"]


def _priority(state: StructureStatus) -> Priority:
    only_unjudged = {alert.kind for alert in _critical(state)} == {"event"}
    return "not_judged" if only_unjudged else state.condition


def _ranked(db: Database, states: list[StructureStatus]) -> list[StructureStatus]:
    """Events bear on the order only through critical alerts, so no others are read."""
    alarmed = [state for state in states if _critical(state)]
    visits = dict(zip((state.id for state in alarmed), _visits(db, alarmed), strict=True))
    return sorted(states, key=lambda state: _rank(state, visits.get(state.id)))


def _visits(db: Database, states: list[StructureStatus]) -> list[Ranking]:
    ids = [state.id for state in states]
    newest = earthquakes.read_onsets(db, ids, -1e15, 1e15, most=1)
    wanted = {
        state.id: [*(a.event for a in _critical(state) if a.event), *(o.event for o in onsets)]
        for state, onsets in zip(states, newest, strict=True)
    }
    digests = earthquakes.read_digests(db, wanted)
    inspections = read_inspections(db, [structure_keys(id) for id in ids])
    return [
        _visit(state, list(digests[state.id].values()), found)
        for state, found in zip(states, inspections, strict=True)
    ]


def _visit(state: StructureStatus, events: list[EventDigest], done: list[Inspection]) -> Ranking:
    critical = _critical(state)
    alarming = [event for event in events if any(alert.event == event.id for alert in critical)]
    worst = max(alarming, key=lambda event: event.severity, default=None)
    event = worst or max(events, key=lambda event: event.start, default=None)
    return Ranking(
        priority=_priority(state),
        level=max((event.level for event in alarming), key=level_rank, default=None),
        event=event,
        inspection=next((each for each in done if event and each.event == event.id), None),
        decision=next((each for each in done if each.decision), None),
    )


def _rank(state: StructureStatus, visit: Ranking | None) -> tuple[float, ...]:
    """By priority, then level, then drift past its limit, then lost stiffness, then shaking."""
    event = visit.event if visit else None
    over_limit = event.drift.ratio / event.drift.limit if event and event.drift else 0.0
    damage = state.damage.last_assessed or state.damage
    return (
        PRIORITIES.index(_priority(state)),
        -level_rank(visit.level if visit else None),
        -max(over_limit, 1.0),
        -max((index.index for index in damage.indices if index.damaged), default=0.0),
        -((event.peak_ground_acceleration or 0.0) if event else 0.0),
    )
