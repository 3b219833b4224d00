"""The monthly report."""

import math
import time
from itertools import count

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from storeywatch.api.context import STRUCTURE, Building, Found
from storeywatch.assessment.review import SmallestLoss
from storeywatch.domain.alert import Alert
from storeywatch.domain.errors import NotFoundError
from storeywatch.domain.inspection import Inspection
from storeywatch.domain.results import QUIET
from storeywatch.report.monthly import Month, MonthlyReport
from storeywatch.store import alerts, earthquakes, history, inspections, structures

router = APIRouter(prefix=STRUCTURE, tags=["history"])

_PAGE = 500


@router.get("/reports/{month}", response_class=HTMLResponse)
def get_monthly_report(building: Building, month: str) -> HTMLResponse:
    """One page that needs no other file, on a month such as 2027-01."""
    db, keys, now = building.db, building.keys, time.time()
    span = Month.named(month, building.structure)
    if span.start >= now:
        raise NotFoundError("that month has not begun")
    [onsets] = earthquakes.read_onsets(db, [keys.id], span.start, span.end)
    events = earthquakes.read_digests(db, {keys.id: [one.event for one in onsets]})[keys.id]
    report = MonthlyReport(
        building.structure,
        span,
        now,
        rows=history.read_table(db, keys, span.start, span.end),
        daily=history.read_table(db, keys, -math.inf, span.end, daily=True),
        expected=history.read_expected(db, keys),
        trend=history.read_trend(db, keys),
        events=sorted(events.values(), key=lambda event: (event.verdict in QUIET, event.start)),
        alerts=_alerts(building, span),
        inspections=_inspections(building, span, set(events)),
        smallest=_smallest_losses(building, span),
    )
    return HTMLResponse(report.html())


def _alerts(building: Found, month: Month) -> list[Alert]:
    """Those that were open in the month, the critical ones first."""
    found = []
    for skip in count(0, _PAGE):
        page = alerts.list_alerts(building.db, building.keys, skip, _PAGE)
        found += [
            a for a in page if a.started < month.end and (a.resolved or math.inf) >= month.start
        ]
        if len(page) < _PAGE:
            break
    return sorted(found, key=lambda alert: (alert.severity != "critical", alert.started))


def _inspections(building: Found, month: Month, events: set[str]) -> list[Inspection]:
    """The latest version of those that were recorded in the month, or are of its events."""
    [versions] = inspections.read_inspections(building.db, [building.keys])
    latest = {one.event: one for one in reversed(versions)}.values()
    return [i for i in latest if i.event in events or month.start <= i.recorded.time < month.end]


def _smallest_losses(building: Found, month: Month) -> list[SmallestLoss] | None:
    """Of the baseline that was active at the month's end; failing that, of the first."""
    versions, activations = structures.list_versions(building.db, building.keys.id)
    if not activations:
        return [] if building.structure.storeys[0].stiffness else None
    active = next((one for one in activations if one.time < month.end), activations[-1])
    summary = next(version.summary for version in versions if version.id == active.baseline)
    return [SmallestLoss.model_validate(row) for row in summary.get("smallest_losses", ())]
