"""Silences: planned, in force and past."""

import time
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from storeywatch.alerts.engine import KINDS
from storeywatch.alerts.incidents import new_id
from storeywatch.api.alerts import Kind, Signed
from storeywatch.api.context import STRUCTURE, Building, Caller, Id, Service, Visible, remark
from storeywatch.domain.alert import Silence
from storeywatch.domain.errors import BadInputError, NotFoundError
from storeywatch.domain.results import Result
from storeywatch.store import alerts
from storeywatch.store.keys import structure_keys

router = APIRouter(tags=["alerts"])

_LONGEST = 30 * 86_400
_FURTHEST = 366 * 86_400
"""s ahead that a silence can be planned. A time in milliseconds lies far beyond."""


class SilenceRequest(Signed):
    seconds: Annotated[float, Field(gt=0, le=_LONGEST)]
    start: float | None = None
    """By default, now."""
    kinds: Annotated[list[Kind], Field(min_length=1)] = sorted(KINDS)


class Silences(Result):
    silences: list[Silence]


def _listed(silences: list[Silence], ended_too: bool) -> Silences:
    return Silences(silences=[each for each in silences if ended_too or each.state != "ended"])


@router.get("/v1/silences")
def list_fleet_silences(service: Service, ids: Visible, all: bool = False) -> Silences:
    """Those planned or in force, by their ends. `all` adds those that have ended."""
    return _listed(alerts.read_silences(service.db, [structure_keys(id) for id in ids]), all)


@router.get(STRUCTURE + "/silences")
def list_silences(building: Building, all: bool = False) -> Silences:
    """Those planned or in force, by their ends. `all` adds those that have ended."""
    return _listed(alerts.read_silences(building.db, [building.keys]), all)


@router.post(STRUCTURE + "/silences", status_code=201)
def add_silence(building: Building, caller: Caller, body: SilenceRequest) -> Silence:
    """Holds notifications back. At its end, receivers hear the present state."""
    now = time.time()
    start = now if body.start is None else body.start
    if start + body.seconds < now or start > now + _FURTHEST:
        raise BadInputError(
            "start: a silence must end in the future and start within a year, in Unix seconds"
        )
    silence = Silence(
        id=new_id(),
        structure=building.keys.id,
        start=max(start, now),
        until=start + body.seconds,
        kinds=body.kinds,
        created=body.remark(caller),
    )
    alerts.put_silence(building.db, building.keys, silence)
    return silence


@router.delete(STRUCTURE + "/silences/{silence}", status_code=204)
def end_silence(building: Building, silence: Id, caller: Caller) -> None:
    """Ends or cancels it. Its record stays."""
    for found in alerts.read_silences(building.db, [building.keys]):
        if found.id == silence and found.state != "ended":
            ended = found.model_copy(update={"ended": remark(caller, "")})
            alerts.put_silence(building.db, building.keys, ended)
            return
    raise NotFoundError(f"there is no silence {silence!r} that is planned or in force")
