"""Events, their raw records and their reports."""

import io

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from storeywatch.api.context import STRUCTURE, Building, Id, Page, Service
from storeywatch.domain.event import Event
from storeywatch.domain.results import Result
from storeywatch.records import write_csv
from storeywatch.report import render_report
from storeywatch.store import findings

router = APIRouter(prefix=STRUCTURE, tags=["events"])


class Events(Result):
    events: list[Event]
    next: str | None


@router.get("/events")
def list_events(building: Building, page: Page) -> Events:
    """Newest first."""
    found = findings.list_events(building.db, building.keys, page.cursor, page.limit + 1)
    shown, following = page.cut(found)
    return Events(events=shown, next=following)


@router.get("/events/{event}")
def get_event(building: Building, event: Id) -> Event:
    return findings.read_event(building.db, building.keys, event)


@router.get("/events/{event}/record.csv", response_class=Response)
def get_record(building: Building, event: Id, service: Service, context: bool = False) -> Response:
    """The samples as sent. With `context`, also those of the minutes before and after."""
    found = get_event(building, event)
    record = service.archive.read_event(building.keys.id, event)
    text = io.StringIO()
    write_csv(record if context else record.between(found.start, found.end), text)
    name = f'attachment; filename="{building.keys.id}-{event}.csv"'
    return Response(text.getvalue(), 200, {"content-disposition": name}, "text/csv")


@router.get("/events/{event}/report", response_class=HTMLResponse)
def get_report(building: Building, event: Id, service: Service) -> str:
    found = get_event(building, event)
    record = service.archive.read_event(building.keys.id, event)
    return render_report(building.structure, found, record)
