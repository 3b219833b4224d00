"""Alerts, and what people do about them."""

import math
import time
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import AfterValidator, Field

from storeywatch.alerts.engine import KINDS
from storeywatch.alerts.incidents import trial
from storeywatch.api.context import (
    STRUCTURE,
    Building,
    Caller,
    Id,
    Page,
    Service,
    Time,
    Visible,
    remark,
)
from storeywatch.domain.alert import Acknowledgement, Alert, AlertKind, Note, Remark, Severity
from storeywatch.domain.errors import ConflictError
from storeywatch.domain.jobs import AlertClosed, Notification
from storeywatch.domain.results import Result
from storeywatch.domain.schema import Schema
from storeywatch.store import alerts, outbox, structures
from storeywatch.store.keys import structure_keys
from storeywatch.store.tokens import Grant

router = APIRouter(tags=["alerts"])


def _known(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"the kinds are {', '.join(sorted(KINDS))}")
    return kind


Kind = Annotated[str, Field(json_schema_extra={"enum": [*sorted(KINDS)]}), AfterValidator(_known)]


class Signed(Schema):
    """Why, and who, where several people share a token."""

    note: Note = ""
    by: Annotated[str, Field(max_length=100)] | None = None

    def remark(self, caller: Grant) -> Remark:
        return remark(caller, self.note, self.by)


class AcknowledgementRequest(Signed):
    revision: Annotated[int, Field(ge=1)] | None = None
    """The one that the person saw. By default, the present one."""


class KindOfAlert(Result):
    kind: AlertKind
    title: str
    severity: Severity


class Kinds(Result):
    kinds: list[KindOfAlert]


class Alerts(Result):
    alerts: list[Alert]
    next: str | None = None


@router.get("/v1/alert-kinds")
def list_kinds() -> Kinds:
    found = [KindOfAlert(kind=k, title=r.title, severity=r.severity) for k, r in KINDS.items()]
    return Kinds(kinds=sorted(found, key=lambda each: (each.severity != "critical", each.title)))


@router.get("/v1/alerts")
def list_fleet_alerts(
    service: Service,
    ids: Visible,
    structure: Annotated[list[str] | None, Query()] = None,
    kind: Annotated[list[Kind] | None, Query()] = None,
    severity: Severity | None = None,
    state: Literal["firing", "resolved"] | None = None,
    start: Time = None,
    end: Time = None,
    cursor: Time = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Alerts:
    """Of all structures, the most recently raised first. `started` lies in [start, end)."""
    keys = [structure_keys(id) for id in ids if not structure or id in structure]
    first, last = -math.inf if start is None else start, math.inf if end is None else end
    before = math.inf if cursor is None else cursor
    matching = (
        (raised, alert)
        for raised, alert in alerts.newest_first(service.db, keys, before, state == "firing")
        if alert.kind in (kind or [alert.kind])
        and severity in (None, alert.severity)
        and state in (None, alert.state)
        and first <= alert.started < last
    )
    found = list(islice(matching, limit + 1))
    following = repr(found[limit][0]) if len(found) > limit else None
    return Alerts(alerts=[alert for _, alert in found[:limit]], next=following)


@router.get(STRUCTURE + "/alerts")
def list_alerts(building: Building, page: Page, state: Literal["firing"] | None = None) -> Alerts:
    """The most recently raised first."""
    if state:
        return Alerts(alerts=alerts.read_firing(building.db, [building.keys])[0])
    found = alerts.list_alerts(building.db, building.keys, page.cursor, page.limit + 1)
    shown, following = page.cut(found)
    return Alerts(alerts=shown, next=following)


@router.post(STRUCTURE + "/alerts/test", status_code=202)
def send_test_alert(building: Building, caller: Caller) -> Alert:
    """Goes to every receiver of this structure, and shows in the delivery log only."""
    id, now = building.keys.id, time.time()
    alert = trial(id, caller.name, now, building.config.baseline)
    notification = Notification(alert.id, id, alert.model_dump_json(), now)
    outbox.post_now(building.db, notification)
    return alert


@router.get(STRUCTURE + "/alerts/{alert}")
def get_alert(building: Building, alert: Id) -> Alert:
    return alerts.read_alert(building.db, building.keys, alert)


@router.post(STRUCTURE + "/alerts/{alert}/acknowledge")
def acknowledge_alert(
    building: Building, alert: Id, caller: Caller, body: AcknowledgementRequest | None = None
) -> Alert:
    """Records that someone has taken it on. It goes on firing, and worse news needs another."""
    body, revision = body or AcknowledgementRequest(), get_alert(building, alert).revision
    seen = min(body.revision or revision, revision)
    answer = Acknowledgement(**dict(body.remark(caller)), revision=seen)
    alerts.acknowledge(building.db, building.keys, alert, answer)
    return get_alert(building, alert)


@router.post(STRUCTURE + "/alerts/{alert}/resolve", status_code=202)
def resolve_alert(
    building: Building, alert: Id, caller: Caller, body: Signed | None = None
) -> Alert:
    """Closes it after an inspection. If its cause is still seen, a new alert fires."""
    found, signed = get_alert(building, alert), (body or Signed()).remark(caller)
    if found.state == "resolved":
        raise ConflictError("the alert is resolved already")
    structures.send(building.db, building.keys.id, AlertClosed(alert, signed.model_dump_json()))
    return found
