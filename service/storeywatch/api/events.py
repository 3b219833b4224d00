"""Events: their figures, records, reports and inspections."""

import io
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse

from storeywatch.api.alerts import Signed
from storeywatch.api.context import (
    STRUCTURE,
    Building,
    Caller,
    Found,
    Id,
    Page,
    Service,
    Time,
    remark,
)
from storeywatch.domain.earthquake import EventAction, EventDigest
from storeywatch.domain.errors import BadInputError, ConflictError, NotFoundError
from storeywatch.domain.event import Event
from storeywatch.domain.inspection import Inspection, InspectionForm, Inspections
from storeywatch.domain.jobs import EventJob
from storeywatch.domain.record import NO_SAMPLES, Record, Series, to_si
from storeywatch.domain.results import Result
from storeywatch.events.demands import demand_table
from storeywatch.events.scales import as_analysed, rescaled
from storeywatch.ingest.alignment import MAX_GAP
from storeywatch.records import write_csv
from storeywatch.report import render_report
from storeywatch.report.downloads import event_zip
from storeywatch.store import earthquakes, findings, inspections, queues, structures
from storeywatch.store.database import Command, Database, atomic
from storeywatch.store.keys import StructureKeys, structure_keys

router = APIRouter(prefix=STRUCTURE, tags=["events"])

_MOST_REANALYSED = 20
"""How many of the newest events are analysed again after a scale has been corrected."""
_TRACE_SLICES = 1500
"""Slices of time in a thinned trace: more than a wide chart has pixels."""


class Events(Result):
    events: list[Event]
    next: str | None
    digests: list[EventDigest]
    """The headline figures of each event."""


class Headline(EventDigest):
    rescaled: dict[str, float]
    """For each channel whose scale has changed since the analysis, the new one over the old."""
    actions: list[EventAction]
    """Newest first."""


class Line(Result):
    time: list[float]
    values: list[float]
    breaks: list[int]
    """The rows that follow a gap."""


class Trace(Result):
    measured: Line
    predicted: Line
    """Empty where no baseline predicted the channel."""


@dataclass(frozen=True)
class _Stored:
    """The event that the path names, or the one that it has been joined to."""

    building: Found
    event: Event
    service: Service

    def record(self) -> Record:
        return self.service.archive.read_event(self.building.keys.id, self.event.id)

    def predictions(self) -> Record:
        return self.service.archive.read_predictions(self.building.keys.id, self.event.id)

    def inspections(self) -> Inspections:
        [log] = inspections.read_inspections(self.building.db, [self.building.keys])
        return Inspections.of(EventDigest.of(self.event), log)

    def report(self, record: Record, controls: bool = False) -> str:
        return render_report(
            self.building.structure,
            self.event,
            record,
            self.inspections(),
            predicted=self.predictions(),
            controls=controls,
        )

    def attachment(self, suffix: str) -> dict[str, str]:
        name = f"{self.building.keys.id}-{self.event.id}{suffix}"
        return {"content-disposition": f'attachment; filename="{name}"'}


def _stored(building: Building, event: Id, service: Service) -> _Stored:
    return _Stored(building, earthquakes.find_event(building.db, building.keys, event), service)


Stored = Annotated[_Stored, Depends(_stored)]


@router.get("/events")
def list_events(building: Building, page: Page, details: bool = True) -> Events:
    """Newest first. With `details=false`, `events` is empty and only `digests` are given."""
    where = building.db, building.keys, page.cursor
    digests, following = page.cut(earthquakes.list_digests(*where, page.limit + 1))
    events = findings.list_events(*where, page.limit) if details else []
    return Events(events=events, next=following, digests=digests)


@router.get("/events/{event}")
def get_event(stored: Stored) -> Event:
    return stored.event


@router.get("/events/{event}/digest")
def get_digest(stored: Stored) -> Headline:
    """The headline figures, and whether the scales behind them still stand."""
    changed = rescaled(stored.building.structure, stored.event)
    actions = earthquakes.read_actions(stored.building.db, stored.building.keys, stored.event.id)
    return Headline(**dict(EventDigest.of(stored.event)), rescaled=changed, actions=actions)


@router.post("/events/{event}/judge", status_code=202)
def judge_again(stored: Stored, caller: Caller, body: Signed | None = None) -> EventAction:
    """Analyses it again, with the structure and the baseline as they are now."""
    db, keys, config = stored.building.db, stored.building.keys, stored.building.config
    event = stored.event
    if config.misfit:
        raise ConflictError(config.misfit_reason)
    if any(each.what == "withdrawn" for each in earthquakes.read_actions(db, keys, event.id)):
        raise ConflictError("this event's record was withdrawn; upload it again to have it judged")
    if event.ongoing:
        raise ConflictError("this event is still being recorded, and will be judged at its end")
    stored.record()  # without its samples, the new analysis would only erase the old one
    action = EventAction.on(event, "judged_again", (body or Signed()).remark(caller))
    commands = [*earthquakes.write_action(keys, action), *_analysis(keys, event)]
    db.one(*atomic(keys("meta"), commands))
    return action


@router.get("/events/{event}/channels/{name:path}/trace")
def get_trace(stored: Stored, name: str, start: Time = None, end: Time = None) -> Trace:
    """A channel in SI beside its prediction, over the event or over [start, end).

    A long span is thinned to the extremes of short slices, so that no peak is lost.
    """
    event, structure = stored.event, as_analysed(stored.building.structure, stored.event)
    if name not in {channel.name for channel in structure.channels}:
        raise NotFoundError(f"the structure has no channel {name!r}")
    span = event.start if start is None else start, event.end if end is None else end
    sent = Record({name: stored.record().channels.get(name, NO_SAMPLES)})
    measured, predicted = (
        _thinned(record.channels.get(name, NO_SAMPLES).between(*span))
        for record in (to_si(structure, sent), stored.predictions())
    )
    return Trace(measured=measured, predicted=predicted)


def _thinned(series: Series) -> Line:
    rows = np.arange(len(series))
    if len(series) > 2 * _TRACE_SLICES:
        slices = np.array_split(rows, _TRACE_SLICES)
        extremes = (np.argmin, np.argmax)
        rows = np.unique([part[pick(series.values[part])] for part in slices for pick in extremes])
    gaps = np.cumsum(np.diff(series.time, prepend=series.time[:1]) > MAX_GAP)
    return Line(
        time=series.time[rows].tolist(),
        values=series.values[rows].tolist(),
        breaks=(np.flatnonzero(np.diff(gaps[rows])) + 1).tolist(),
    )


@router.get("/events/{event}/record.csv", response_class=Response)
def get_record(stored: Stored, context: bool = False) -> Response:
    """The samples as sent. With `context`, also those of the minutes before and after."""
    record, text = stored.record(), io.StringIO()
    write_csv(record if context else record.between(stored.event.start, stored.event.end), text)
    return Response(text.getvalue(), 200, stored.attachment(".csv"), "text/csv")


@router.get("/events/{event}/demands.csv", response_class=Response)
def get_demands(stored: Stored) -> Response:
    """Peak drifts and accelerations, as the table of demands that pelicun reads."""
    return Response(demand_table(stored.event), 200, stored.attachment("-demands.csv"), "text/csv")


@router.get("/events/{event}/event.zip", response_class=Response)
def get_zip(stored: Stored) -> Response:
    """The report, and the samples in SI with their units, places and times."""
    event, record = stored.event, stored.record()
    structure = as_analysed(stored.building.structure, event)
    shaking, predicted = (
        each.between(event.start, event.end) for each in (record, stored.predictions())
    )
    packed = event_zip(structure, event, shaking, predicted, stored.report(record))
    return Response(packed, 200, stored.attachment(".zip"), "application/zip")


@router.get("/events/{event}/report", response_class=HTMLResponse)
def get_report(stored: Stored, download: bool = False, controls: bool = False) -> HTMLResponse:
    """One page that needs no other file. `controls` adds buttons to print and to download it."""
    headers = stored.attachment(".html") if download else None
    return HTMLResponse(stored.report(stored.record(), controls and not download), headers=headers)


@router.get("/events/{event}/inspections")
def list_inspections(stored: Stored) -> Inspections:
    return stored.inspections()


@router.post("/events/{event}/inspections", status_code=201)
def add_inspection(stored: Stored, caller: Caller, form: InspectionForm) -> Inspection:
    """Records an engineer's findings and decision. It changes no verdict and resolves no alert."""
    building, storeys = stored.building, len(stored.building.structure.storeys)
    if beyond := [finding.storey for finding in form.findings if finding.storey > storeys]:
        raise BadInputError(f"there is no storey {beyond[0]}: the building has {storeys}")
    id = stored.event.id
    joined = sorted({each.event for each in stored.inspections().inspections} - {id})
    inspection = Inspection(**dict(form), event=id, joined=joined, recorded=remark(caller, ""))
    inspections.add_inspection(building.db, building.keys, inspection)
    return inspection


def analyse_rescaled_events(db: Database, id: str) -> None:
    """Queues a new analysis of each recent event whose scales have since been corrected.

    An event from before the active baseline is left as it is, since that baseline may have
    learnt its damage as healthy.
    """
    keys, config = structure_keys(id), structures.read_config(db, id)
    for event in [] if config.misfit else findings.list_events(db, keys, 0, _MOST_REANALYSED):
        if config.baseline in (None, event.baseline) and rescaled(config.structure, event):
            db.one(*atomic(keys("meta"), _analysis(keys, event)))


def _analysis(keys: StructureKeys, event: Event) -> list[Command]:
    """Queues an event's next revision, from its record in the archive."""
    span = event.start, event.end
    carried: dict[str, Any] = {"spliced": event.spliced, "remarks": tuple(event.remarks)}
    job = EventJob(*span, event.id, *span, event.ongoing, event.revision + 1, **carried)
    return queues.add_job(keys, "urgent", job)
