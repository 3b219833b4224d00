"""Alerts, and what people do about them."""

import time
import uuid
from typing import Annotated, Literal, get_args

from fastapi import APIRouter
from pydantic import Field

from storeywatch.api.context import STRUCTURE, Building, Caller, Id, Page, remark
from storeywatch.domain.alert import Alert, AlertKind, Note, Remark, Silence
from storeywatch.domain.errors import ConflictError, NotFoundError
from storeywatch.domain.jobs import AlertClosed, Notification
from storeywatch.domain.results import Result
from storeywatch.domain.structure import Schema
from storeywatch.store import alerts, outbox, structures
from storeywatch.store.tokens import Grant

router = APIRouter(prefix=STRUCTURE, tags=["alerts"])

_LONGEST_SILENCE = 30 * 86_400


class Signed(Schema):
    """Why, and who, where several people share a token."""

    note: Note = ""
    by: Annotated[str, Field(max_length=100)] | None = None

    def remark(self, caller: Grant) -> Remark:
        return remark(caller, self.note, self.by)


class SilenceRequest(Signed):
    seconds: Annotated[float, Field(gt=0, le=_LONGEST_SILENCE)]
    kinds: Annotated[list[AlertKind], Field(min_length=1)] = list(get_args(AlertKind))


class Alerts(Result):
    alerts: list[Alert]
    next: str | None = None


class Silences(Result):
    silences: list[Silence]


@router.get("/alerts")
def list_alerts(building: Building, page: Page, state: Literal["firing"] | None = None) -> Alerts:
    """The most recently raised first."""
    if state:
        return Alerts(alerts=alerts.read_firing(building.db, [building.keys])[0])
    found = alerts.list_alerts(building.db, building.keys, page.cursor, page.limit + 1)
    shown, following = page.cut(found)
    return Alerts(alerts=shown, next=following)


@router.post("/alerts/test", status_code=202)
def send_test_alert(building: Building, caller: Caller) -> Alert:
    """Goes to every receiver of this structure, and shows in the delivery log only."""
    id, now = building.keys.id, time.time()
    alert = Alert(
        id=uuid.uuid4().hex[:16],
        structure=id,
        kind="sensor",
        severity="warning",
        summary=f"Test alert sent by {caller.name}. It says nothing about the building",
        started=now,
        baseline=building.config.baseline,
        link=f"/#/structures/{id}",
        test=True,
    )
    notification = Notification(f"msg_{uuid.uuid4().hex}", id, alert.model_dump_json(), now)
    outbox.post_now(building.db, notification)
    return alert


@router.get("/alerts/{alert}")
def get_alert(building: Building, alert: Id) -> Alert:
    return alerts.read_alert(building.db, building.keys, alert)


@router.post("/alerts/{alert}/acknowledge")
def acknowledge_alert(
    building: Building, alert: Id, caller: Caller, body: Signed | None = None
) -> Alert:
    """Records that someone has taken it on. The alert goes on firing."""
    found, signed = get_alert(building, alert), (body or Signed()).remark(caller)
    alerts.acknowledge(building.db, building.keys, alert, signed)
    return found.model_copy(update={"acknowledged": signed})


@router.post("/alerts/{alert}/resolve", status_code=202)
def resolve_alert(
    building: Building, alert: Id, caller: Caller, body: Signed | None = None
) -> Alert:
    """Closes it after an inspection. If its cause is still seen, a new alert fires."""
    found, signed = get_alert(building, alert), (body or Signed()).remark(caller)
    if found.state == "resolved":
        raise ConflictError("the alert is resolved already")
    structures.send(building.db, building.keys.id, AlertClosed(alert, signed.model_dump_json()))
    return found


@router.get("/silences")
def list_silences(building: Building) -> Silences:
    return Silences(silences=alerts.read_silences(building.db, building.keys))


@router.post("/silences", status_code=201)
def add_silence(building: Building, caller: Caller, body: SilenceRequest) -> Silence:
    """Holds notifications back. An alert that still fires at its end is sent then."""
    silence = Silence(
        id=uuid.uuid4().hex[:16],
        until=time.time() + body.seconds,
        kinds=body.kinds,
        created=body.remark(caller),
    )
    alerts.add_silence(building.db, building.keys, silence)
    return silence


@router.delete("/silences/{silence}", status_code=204)
def end_silence(building: Building, silence: Id) -> None:
    if not alerts.delete_silence(building.db, building.keys, silence):
        raise NotFoundError(f"there is no silence {silence!r}")
